"""A density on a grid, as a FITS cube."""

import io

import numpy as np
from astropy.io import fits

from lactea.galaxy.gridded import Grid
from lactea.galaxy.sun import Sun
from lactea.result import Floats


def density_fits(density: Floats, grid: Grid, sun: Sun, unit: str) -> bytes:
    """`density` is indexed [x, y, z]; the file's axes 1, 2 and 3 are x, y and z in the bar frame."""
    header = fits.Header({"OBJECT": "Deprojected density", "BUNIT": unit.encode("ascii", "replace").decode()})
    for axis, (name, half, step) in enumerate(zip("XYZ", grid.half_size, grid.steps, strict=True), 1):
        cards = {"CTYPE": name, "CUNIT": "kpc", "CRPIX": 1.0, "CRVAL": -half, "CDELT": step}
        header.update({f"{key}{axis}": value for key, value in cards.items()})
    header["BARANGLE"] = float(np.degrees(sun.bar_angle)), "deg; the Sun's azimuth; +x is the near end"
    header["SUNRAD"] = float(sun.radius), "kpc; the Sun's distance from the z axis"
    header["SUNZ"] = float(sun.height), "kpc; the Sun's height above the plane"
    buffer = io.BytesIO()
    fits.PrimaryHDU(density.T, header).writeto(buffer)
    return buffer.getvalue()

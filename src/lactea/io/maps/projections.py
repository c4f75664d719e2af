"""The Galactic coordinates of the pixels in a FITS image or a HEALPix table.

Pixels much finer than a deprojection can use are averaged first, so a map of any size costs about the same.
"""

from typing import Any, NamedTuple

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from astropy.wcs.utils import proj_plane_pixel_scales, wcs_to_celestial_frame

from lactea.errors import InputError, suggest
from lactea.progress import log
from lactea.result import Floats

MAX_PIXELS = 1_000_000_000

_FINEST_DEGREES = 0.15
_FINEST_NSIDE = 256
_CYLINDRICAL = ("-CAR", "-CEA", "-MER", "-CYP")
_UNSEEN = -1.6375e30
_ECLIPTIC = "barycentricmeanecliptic"
_AXIS_FRAMES = {"GLON": "galactic", "ELON": _ECLIPTIC, "SLON": "supergalactic"}
_HEALPIX_FRAMES = (
    dict.fromkeys(("G", "GAL", "GALACTIC"), "galactic")
    | dict.fromkeys(("E", "ECL", "ECLIPTIC"), _ECLIPTIC)
    | dict.fromkeys(("C", "Q", "CEL", "EQU", "CELESTIAL", "EQUATORIAL", "ICRS", "FK5"), "icrs")
)


class Pixels(NamedTuple):
    l: Floats
    b: Floats
    values: Floats
    unit: str


def image_pixels(
    data: Any,
    header: fits.Header,
    label: str,
    crpix_shift: tuple[float, float],
    like: fits.Header | None,
    *,
    blank_zeros: bool,
) -> Pixels:
    image = np.squeeze(data)
    if image.ndim != 2 or image.shape != data.shape[-2:]:
        raise InputError(f"{label}: expected one two-dimensional image, not an array of shape {data.shape}")
    _check_size(image.size, label)
    wcs = _celestial(header, label)
    if wcs is None and like is not None and (like.get("NAXIS2"), like.get("NAXIS1")) == image.shape:
        wcs = _celestial(like, label)
    if wcs is None:
        raise InputError(
            f"{label}: the image has no sky coordinates; its header needs CTYPE, CRVAL, CRPIX and CDELT for "
            "both axes, with types such as GLON-CAR and GLAT-CAR"
        )
    block = int(np.clip(_FINEST_DEGREES / max(proj_plane_pixel_scales(wcs)), 1, min(image.shape)))
    rows, columns = (size // block for size in image.shape)
    strips = (image[i * block : (i + 1) * block, : columns * block] for i in range(rows))
    values = np.stack([_mean(strip.reshape(block, columns, block), (0, 2), blank_zeros) for strip in strips])
    y, x = block * np.indices(values.shape).reshape(2, -1) + (block - 1) / 2
    world = wcs.all_pix2world(x - crpix_shift[0], y - crpix_shift[1], 0)
    lon, lat = world[wcs.wcs.lng], world[wcs.wcs.lat]
    on_sky = np.isfinite(lon) & (np.abs(lat) <= 90)
    if wcs.wcs.lngtyp != "RA" and wcs.wcs.lngtyp not in _AXIS_FRAMES:
        raise InputError(
            f"{label}: the axis type '{wcs.wcs.lngtyp}' is not one of RA, {', '.join(_AXIS_FRAMES)}"
        )
    try:
        frame = _AXIS_FRAMES.get(wcs.wcs.lngtyp) or wcs_to_celestial_frame(wcs)
    except ValueError:
        raise InputError(f"{label}: RADESYS is '{wcs.wcs.radesys}', not ICRS, FK5 or FK4") from None
    l, b = _galactic(lon[on_sky] * u.deg, lat[on_sky] * u.deg, frame)
    return Pixels(l, b, values.ravel()[on_sky], str(header.get("BUNIT", "")).strip())


def healpix_pixels(
    unit: Any, header: fits.Header, column: str | None, label: str, *, blank_zeros: bool
) -> Pixels:
    from astropy_healpix import HEALPix

    ordering = str(header.get("ORDERING", "")).strip().upper()
    system = str(header.get("COORDSYS") or header.get("SKYCOORD", "")).strip().upper()
    if ordering not in ("RING", "NESTED", "NEST"):
        raise InputError(
            f"{label}: the HEALPix ordering is unknown; set the keyword ORDERING to RING or NESTED"
        )
    if system not in _HEALPIX_FRAMES:
        raise InputError(
            f"{label}: the HEALPix frame is unknown; set the keyword COORDSYS to G (Galactic), "
            "C (equatorial) or E (ecliptic)"
        )
    values, index, value_unit = _healpix_columns(unit, column, label)
    _check_size(values.size, label)
    nside = int(header.get("NSIDE", round(np.sqrt(values.size / 12))))
    if nside < 1 or nside & (nside - 1):
        raise InputError(f"{label}: NSIDE must be a power of two, not {nside}")
    if index is None and values.size != 12 * nside**2:
        raise InputError(
            f"{label}: NSIDE = {nside} needs {12 * nside**2:,} pixels, but there are {values.size:,}"
        )
    if index is not None and not ((index >= 0) & (index < 12 * nside**2)).all():
        raise InputError(f"{label}: its pixel numbers do not fit NSIDE = {nside}")

    coarse = HEALPix(min(nside, _FINEST_NSIDE), "nested")
    sums, counts = np.zeros((2, coarse.npix))
    for start in range(0, values.size, 2**21):
        part = _blanked(values[start : start + 2**21], blank_zeros)
        numbers = start + np.arange(part.size) if index is None else index[start : start + part.size]
        nested = HEALPix(nside).ring_to_nested(numbers) if ordering == "RING" else numbers
        seen = np.isfinite(part) & ~np.isclose(part, header.get("BAD_DATA", _UNSEEN))
        parent = nested[seen] // (nside // coarse.nside) ** 2
        sums += np.bincount(parent, part[seen], coarse.npix)
        counts += np.bincount(parent, minlength=coarse.npix)
    kept = np.arange(coarse.npix) if index is None else np.flatnonzero(counts)
    lon, lat = coarse.healpix_to_lonlat(kept)
    l, b = _galactic(lon, lat, _HEALPIX_FRAMES[system])
    return Pixels(l, b, sums[kept] / np.where(counts[kept] > 0, counts[kept], np.nan), value_unit)


def _healpix_columns(unit: Any, column: str | None, label: str) -> tuple[Any, Any, str]:
    """The values, the pixel numbers of a partial map, and the unit."""
    if unit.is_image:
        return unit.data.ravel(), None, str(unit.header.get("BUNIT", ""))
    names = [name.upper() for name in unit.columns.names]
    partial = len(names) > 1 and (names[0] == "PIXEL" or unit.header.get("INDXSCHM") == "EXPLICIT")
    if column is not None and column.upper() not in names:
        raise InputError(f"{label}: no such column; {suggest(column, names)}")
    place = int(partial) if column is None else names.index(column.upper())
    index = unit.data.field(0).ravel().astype(np.int64) if partial else None
    return unit.data.field(place).ravel(), index, unit.columns[place].unit or ""


def _celestial(header: fits.Header, label: str) -> WCS | None:
    header = header.copy()
    for axis in "12":  # the standard allows one spelling, and people use several
        header[f"CTYPE{axis}"] = str(header.get(f"CTYPE{axis}", "")).upper().rstrip("- ")
        if str(header.get(f"CUNIT{axis}", "")).lower().startswith("deg"):
            header[f"CUNIT{axis}"] = "deg"
    try:
        wcs = WCS(header, naxis=2)
    except (ValueError, MemoryError) as error:  # wcslib reports some malformed headers as memory errors
        raise InputError(
            f"{label}: its coordinates are invalid ({str(error).strip().splitlines()[-1]})"
        ) from None
    has_scale = any(key in header for key in ("CDELT1", "CD1_1", "CD1_2", "PC1_1"))
    if not (wcs.is_celestial and has_scale):
        return None
    if header["CTYPE1"].endswith(_CYLINDRICAL):
        wcs.wcs.bounds_check(False, False)  # they often run from 0 to 360 degrees, past the standard's 180
        if wcs.wcs.lngtyp == "GLON" and abs(tilt := wcs.wcs.crval[wcs.wcs.lat]) > 1:
            log.warning(
                "%s: a reference latitude of %g degrees tilts this projection, as the FITS standard "
                "defines it; if its rows are lines of latitude, move the reference pixel to b = 0",
                *(label, tilt),
            )
    return wcs


def _galactic(lon: u.Quantity, lat: u.Quantity, frame: Any) -> tuple[Floats, Floats]:
    found = SkyCoord(lon, lat, frame=frame).galactic
    return found.l.wrap_at(180 * u.deg).rad, found.b.rad


def _blanked(values: Any, blank_zeros: bool) -> Floats:
    values = np.asarray(values, float)
    return np.where(np.isfinite(values) & ~(blank_zeros & (values == 0)), values, np.nan)


def _mean(values: Any, axes: tuple[int, int], blank_zeros: bool) -> Floats:
    values = _blanked(values, blank_zeros)
    counts = np.isfinite(values).sum(axis=axes)
    return np.nansum(values, axis=axes) / np.where(counts > 0, counts, np.nan)


def _check_size(pixels: int, label: str) -> None:
    if pixels > MAX_PIXELS:
        raise InputError(f"{label}: {pixels:,} pixels are more than the limit of {MAX_PIXELS:,}; bin the map")

"""`lactea.sky`: a model's surface brightness, as a FITS map."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from jax import Array

from lactea.api import sightlines as lines
from lactea.api.models import ModelSource
from lactea.api.results import Result
from lactea.errors import InputError
from lactea.galaxy.model import Galaxy
from lactea.io.quantities import Amount, in_unit
from lactea.result import Table, Variable
from lactea.sky.brightness import surface_brightness
from lactea.sky.survey import Survey

MAP_FILE = "map.fits"


def sky(
    model: ModelSource,
    *,
    noise: Amount = 0.0,
    longitudes: Sequence[Amount] = (-40.0, 40.0),
    latitudes: Sequence[Amount] = (-15.0, 15.0),
    pixel: Amount = 0.5,
    seed: int = 0,
) -> Result:
    """The stars' light at the centre of each pixel, without dust or a beam. Saving it writes map.fits.

    Args:
        noise: The sd of independent Gaussian noise added to each pixel, in magnitudes.
        longitudes, latitudes, pixel: The map's extent and pixel size, in degrees.
    """
    if not 0 <= (noise := in_unit(noise, "mag", "noise")) <= 5:
        raise InputError(f"noise must be from 0 to 5 magnitudes, not {noise:g}")
    region = lines.rectangle(longitudes, latitudes, pixel)
    l, b = np.radians(np.meshgrid(region.l, region.b))
    loaded = lines.load_stars(model, l.size, draws=0)
    survey = Survey(_brightness, l.ravel(), b.ravel()).refined_for(loaded.galaxy)
    scatter = np.random.default_rng(seed).normal(0, noise, l.shape)
    image = survey.of(loaded.galaxy)[0].reshape(l.shape) * 10 ** (-0.4 * scatter)
    cards = {"OBJECT": "Simulated surface brightness", "NOISEMAG": (noise, "sd of the noise added, mag")}
    values = {"file": MAP_FILE, "shape": image.shape, "faintest": image.min(), "brightest": image.max()}
    cells = [(region.l.size, region.b.size, region.pixel, noise, float(image.min()), float(image.max()))]
    headings = ["Columns", "Rows", "Pixel (deg)", "Noise (mag)", "Faintest", "Brightest"]
    settings = {"longitudes": region.longitudes, "latitudes": region.latitudes, "pixel": region.pixel}
    return Result(
        kind="sky",
        title=f"Simulated sky of {loaded.name}",
        values=values,
        tables=[Table("Map", headings, cells)],
        arrays={"map": lines.axes_of(region) | {"brightness": Variable(("b", "l"), image)}},
        files={MAP_FILE: region.fits({"brightness": image}, cards)},
        notes=[
            "Brightness is the stars' column density in Msun/kpc2, over the model's mass-to-light ratio "
            f"of {float(loaded.galaxy.mass_to_light):.4g}. With --out DIR, the map is DIR/{MAP_FILE}."
        ],
        seed=seed,
        **lines.provenance(loaded, survey, None, noise=noise, **settings),
    )


@partial(jax.jit, static_argnames="refine")
def _brightness(galaxy: Galaxy, l: Array, b: Array, _: Array, refine: int) -> tuple[Array]:
    return (surface_brightness(galaxy, l, b, refine=refine),)

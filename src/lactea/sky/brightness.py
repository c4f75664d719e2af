"""Surface brightness: the stars' light, summed along each sight line."""

from jax import Array
from jax.typing import ArrayLike

from lactea.galaxy.model import Galaxy
from lactea.sky.sightlines import along, nodes


def surface_brightness(galaxy: Galaxy, l: ArrayLike, b: ArrayLike, *, refine: float = 1.0) -> Array:
    """The integral of stellar density / `mass_to_light` along each (l, b), in units of light per kpc^2.

    Angles are in radians. There is no dust.
    """
    rule = nodes(galaxy.sun, refine=refine)
    return along(galaxy, l, b, rule, lambda density: density @ rule.weight) / galaxy.mass_to_light

"""The Sun's place and motion, and the frames that follow from them.

The Galactocentric frame is astropy's: the Sun is on the negative x axis, rotation carries it towards +y,
z is north, and l = b = 0 points at the centre. The bar frame is that one turned about z.
"""

import math

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from lactea.galaxy import require_float64
from lactea.galaxy.component import parameter

Vector = tuple[Array, Array, Array]


class Sun(eqx.Module):
    """The observer. The default motion is that of Schoenrich, Binney & Dehnen (2010).

    Attributes:
        radius: Distance from the Galaxy's axis, R0.
        height: Above the plane.
        u, v, w: Velocity relative to a circular orbit: towards the centre, along rotation, and north.
        bar_angle: The Sun's azimuth in the bar frame, whose +x is the bar's near end.
    """

    radius: float = parameter("kpc")
    height: float = parameter("kpc", 0.0, lower=-math.inf)
    u: float = parameter("km/s", 11.1, lower=-math.inf)
    v: float = parameter("km/s", 12.24, lower=-math.inf)
    w: float = parameter("km/s", 7.25, lower=-math.inf)
    bar_angle: float = parameter("rad", 0.0, lower=-math.pi, upper=math.pi)

    def __check_init__(self) -> None:
        require_float64()

    @property
    def distance(self) -> Array:
        """From the Galactic centre."""
        return jnp.sqrt(self.radius**2 + self.height**2)

    def tilt(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Vector:
        """Turn a vector from heliocentric Galactic axes to Galactocentric ones."""
        cosine, sine = self.radius / self.distance, self.height / self.distance
        return cosine * x + sine * z, jnp.asarray(y), cosine * z - sine * x

    def bar_position(self) -> Vector:
        """Where the Sun is in the bar frame."""
        x, y = self.radius * jnp.cos(self.bar_angle), self.radius * jnp.sin(self.bar_angle)
        return x, y, jnp.asarray(self.height)

    def bar_direction(self, l: ArrayLike, b: ArrayLike) -> Vector:
        """The unit vector towards Galactic (l, b), in the bar frame."""
        x, y, z = self.tilt(jnp.cos(b) * jnp.cos(l), jnp.cos(b) * jnp.sin(l), jnp.sin(b))
        cosine, sine = jnp.cos(self.bar_angle), jnp.sin(self.bar_angle)
        return sine * y - cosine * x, -sine * x - cosine * y, z

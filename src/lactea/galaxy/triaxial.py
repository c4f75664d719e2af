"""The barred bulge."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lactea.galaxy.component import Component, length, parameter

_QUADRANT = np.pi / 2 * (np.arange(16) + 0.5) / 16


class TriaxialBulge(Component):
    """rho = scale_density exp(-(a / cutoff_radius)^2) / (1 + a / scale_radius)^slope.

    Here a^2 = x^2 + (y / axis_ratio_y)^2 + (z / axis_ratio_z)^2 in the bar frame. It is equation 1 of
    Bissantz & Gerhard (2002), whose rho_b^0 / (eta zeta a_m^3) is the central density.
    """

    scale_density: float = parameter("Msun/kpc3", amplitude=True, name="density")
    scale_radius: float = parameter("kpc")
    cutoff_radius: float = parameter("kpc")
    axis_ratio_y: float = parameter()
    axis_ratio_z: float = parameter()
    slope: float = parameter("", 1.8, lower=-math.inf)

    def profile(self, a: Array) -> Array:
        """Msun/kpc^3 on the ellipsoid whose semi-axis along the bar is a."""
        exponent = (a / self.cutoff_radius) ** 2 + self.slope * jnp.log(1 + a / self.scale_radius)
        return self.scale_density * jnp.exp(-exponent)

    def elliptical_radius(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
        return length(length(x, y / self.axis_ratio_y), z / self.axis_ratio_z)

    def density_xyz(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
        return self.profile(self.elliptical_radius(x, y, z))

    def density(self, R: ArrayLike, z: ArrayLike) -> Array:
        # By symmetry, one quadrant holds the whole average.
        R, z = jnp.asarray(R)[..., None], jnp.asarray(z)[..., None]
        return self.density_xyz(R * np.cos(_QUADRANT), R * np.sin(_QUADRANT), z).mean(axis=-1)

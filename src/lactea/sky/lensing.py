"""Microlensing optical depth, with the stars as both lenses and sources."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from lactea.constants import SPEED_OF_LIGHT, G
from lactea.galaxy.model import Galaxy
from lactea.sky.sightlines import Nodes, along, nodes

SOURCE_REACH = 20.0
"""The distance of the farthest source, in kpc."""


def optical_depth(
    galaxy: Galaxy, l: ArrayLike, b: ArrayLike, source_power: ArrayLike, *, refine: float = 1.0
) -> Array:
    """The optical depth towards each (l, b), in radians, averaged over sources out to 20 kpc.

    tau(Ds) = (4 pi G / c^2) int_0^Ds rho Dl (Ds - Dl) / Ds dDl, and sources are weighted by
    rho(Ds) Ds^P. The beta of Kiraga & Paczynski (1994) is P = 2 + 2 beta. It is differentiable in the
    galaxy and in P. Inside a fit, `refine=0.4` is cheaper and good to about 1%.
    """
    rule = nodes(galaxy.sun, SOURCE_REACH, refine)
    lens_to_source = _lensing_kernel(rule)
    volume = rule.weight * rule.distance**source_power

    def average(density: Array) -> Array:
        return ((density @ lens_to_source) * density) @ volume / (density @ volume)

    return along(galaxy, l, b, rule, average)


def _lensing_kernel(rule: Nodes) -> Array:
    """The matrix that takes the density at the nodes to the optical depth of a source at each node."""
    lens, source = rule.distance[:, None], rule.distance
    kernel = rule.weight[:, None] * lens * jnp.maximum(1 - lens / source, 0)
    # The Euler-Maclaurin term for the integrand's corner at the source makes the rule fourth order.
    return 4 * jnp.pi * G / SPEED_OF_LIGHT**2 * (kernel + jnp.diag(rule.weight**2 / 12))

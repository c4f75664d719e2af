"""Red clump stars: standard candles whose magnitudes trace the density along a sight line."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm
from jax.typing import ArrayLike

from lactea.galaxy.model import Galaxy
from lactea.inference.noise import normal
from lactea.result import Floats
from lactea.sky.sightlines import Nodes, along, nodes

CLUMP_WIDTH = 0.3
"""The default spread of the clump's absolute magnitudes (Bissantz & Gerhard 2002, section 4.2)."""

_STEP = 0.02
MODULUS = np.arange(300, 926) * _STEP
"""The distance moduli at which distributions are given: 6 to 18.5 mag, or 0.16 to 50 kpc."""

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


class Peak(NamedTuple):
    """A distribution's mode, its height there, and its full width at half maximum / 2.355."""

    modulus: Array
    height: Array
    width: Array


def blurring_matrix(rule: Nodes, clump_width: ArrayLike = CLUMP_WIDTH) -> Array:
    """The matrix that takes the density at the nodes to the distribution over `MODULUS`.

    The distribution is (ln 10 / 5) rho s^3 against 5 log10(s / 10 pc), convolved with a Gaussian: the
    stellar mass per steradian and magnitude. No node is blurred by less than the gap to the next.
    """
    gap = 5 / jnp.log(10) * rule.weight / rule.distance
    modulus = 5 * jnp.log10(rule.distance) + 10
    blur = norm.pdf(MODULUS, modulus[:, None], jnp.maximum(clump_width, 0.8 * gap)[:, None])
    return (rule.weight * rule.distance**2)[:, None] * blur


def peak_of(distribution: Array) -> Peak:
    """The peak of each distribution over `MODULUS`, from a parabola through its three highest logs.

    It is NaN for a distribution that is empty, or highest at either end.
    """
    top = jnp.argmax(distribution, axis=-1, keepdims=True)
    below, at, above = jnp.moveaxis(
        jnp.log(jnp.take_along_axis(distribution, top + jnp.arange(-1, 2), -1, wrap_negative_indices=False)),
        -1,
        0,
    )
    shift = (above - below) / (2 * (2 * at - below - above))
    height = jnp.exp(at + shift * (above - below) / 4)
    excess = distribution / height[..., None] - 0.5
    # The share of each step that lies above half the height, by linear interpolation.
    positive, size = jnp.maximum(excess, 0), jnp.abs(excess)
    share = (positive[..., 1:] + positive[..., :-1]) / (size[..., 1:] + size[..., :-1])
    modulus = MODULUS[0] + _STEP * (top[..., 0] + shift)
    return Peak(modulus, height, _STEP * share.sum(axis=-1) / FWHM_PER_SIGMA)


def clump_distribution(
    galaxy: Galaxy, l: ArrayLike, b: ArrayLike, clump_width: ArrayLike = CLUMP_WIDTH, *, refine: float = 1.0
) -> Array:
    """Stellar mass per steradian and magnitude towards each (l, b), with `MODULUS` as the last axis."""
    rule = nodes(galaxy.sun, refine=refine)
    blur = blurring_matrix(rule, clump_width)
    return along(galaxy, l, b, rule, lambda density: density @ blur)


def clump_peak(
    galaxy: Galaxy, l: ArrayLike, b: ArrayLike, clump_width: ArrayLike = CLUMP_WIDTH, *, refine: float = 1.0
) -> Peak:
    """The peak of the clump's distribution towards each (l, b), in radians."""
    rule = nodes(galaxy.sun, refine=refine)
    blur = blurring_matrix(rule, clump_width)
    return along(galaxy, l, b, rule, lambda density: peak_of(density @ blur))


class ClumpDistances(NamedTuple):
    """Measured peak moduli and their errors, in mag, towards (l, b) in radians.

    The clump's absolute magnitude is uncertain, so all the moduli share a free zero point, which is
    profiled out. Each method takes the model's peak moduli, from `clump_peak` or `peak_of`.
    """

    l: Floats
    b: Floats
    modulus: Floats
    error: Floats

    def zero_point(self, predicted: Array) -> Array:
        """What is best added to the model's moduli."""
        return jnp.average(self.modulus - predicted, weights=self.error**-2.0)

    def residual(self, predicted: Array) -> Array:
        return predicted + self.zero_point(predicted) - self.modulus

    def log_likelihood(self, predicted: Array) -> Array:
        """Pointwise, at the best zero point."""
        return normal(self.residual(predicted), self.error, xp=jnp)

    def simulate(self, predicted: ArrayLike, rng: np.random.Generator) -> "ClumpDistances":
        return self._replace(modulus=rng.normal(np.asarray(predicted), self.error))

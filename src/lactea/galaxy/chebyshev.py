"""Smooth functions of radius, held as Chebyshev series in R^(1/8).

That spaces the nodes almost as ln R would, and square roots vectorise where logarithms do not.
"""

from dataclasses import dataclass
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lactea.result import Floats


@dataclass(frozen=True)
class RadialGrid:
    """The radii at which to compute a function so that it can be interpolated from `inner` to `outer`."""

    inner: float
    outer: float
    nodes_per_e_fold: float = 5.0

    @cached_property
    def _angles(self) -> Floats:
        count = int(np.ceil(self.nodes_per_e_fold * np.log(self.outer / self.inner)))
        return np.pi * (np.arange(count) + 0.5) / count

    @cached_property
    def radii(self) -> Floats:
        low, high = self.inner ** (1 / 8), self.outer ** (1 / 8)
        return (low + (high - low) * (1 + np.cos(self._angles)) / 2) ** 8

    def series(self, values: Array) -> Array:
        """The coefficients of the function that takes `values` at `radii`."""
        orders = np.arange(len(self._angles))[:, None]
        return jnp.matmul(np.where(orders, 2, 1) * np.cos(orders * self._angles) / len(orders), values)

    def evaluate(self, series: Array, R: ArrayLike) -> Array:
        """The function at R, held constant beyond the grid's ends."""
        x = self._place(R)
        later, last, twice = jnp.zeros_like(x), jnp.zeros_like(x), 2 * x
        first, *rest = jnp.unstack(series)
        for coefficient in reversed(rest):
            later, last = last, coefficient - later + twice * last
        return first - later + x * last

    def evaluate_once(self, series: Array, R: ArrayLike) -> Array:
        """`evaluate` at a single radius, as a far shorter program."""
        return jnp.sum(series * jnp.cos(np.arange(len(series)) * jnp.arccos(self._place(R))))

    def _place(self, R: ArrayLike) -> Array:
        low, high = self.inner ** (1 / 8), self.outer ** (1 / 8)
        root = jnp.sqrt(jnp.sqrt(jnp.sqrt(jnp.clip(R, self.inner, self.outer))))
        return (root - (low + high) / 2) * ((2 - 1e-14) / (high - low))

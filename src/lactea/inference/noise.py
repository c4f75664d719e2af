"""Noise models, as normalised log likelihoods.

Each function works on NumPy arrays, or on JAX arrays under `jit` and `grad` when given `xp=jax.numpy`.
A residual is always the model's value minus the measured one.
"""

import math
from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # an array of the namespace `xp`, or a number

LN_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def normal(residual: Array, error: Array, *, xp: ModuleType = np) -> Array:
    """Pointwise Gaussian log likelihood."""
    return -0.5 * (residual / error) ** 2 - xp.log(error) - LN_SQRT_2PI


def split_normal(residual: Array, error_minus: Array, error_plus: Array, *, xp: ModuleType = np) -> Array:
    """Pointwise log likelihood of a measurement x +error_plus -error_minus: the split (two-piece) normal.

    Two half Gaussians meet at the measured value, so ln L falls by 1/2 where the model reaches either
    end of the error bar. It integrates to one over the measured value.
    """
    error = xp.where(residual > 0, error_plus, error_minus)
    return -0.5 * (residual / error) ** 2 - xp.log((error_minus + error_plus) / 2) - LN_SQRT_2PI


def correlated_normal(residual: Array, covariance: Array, *, xp: ModuleType = np) -> Array:
    """Gaussian log likelihood of each point given those before it; the last axis sums to the joint one.

    `residual` has shape (..., n) and `covariance` (..., n, n).
    """
    factor = xp.linalg.cholesky(covariance)
    whitened = xp.linalg.solve(factor, residual[..., None])[..., 0]
    return -0.5 * whitened**2 - xp.log(xp.diagonal(factor, axis1=-2, axis2=-1)) - LN_SQRT_2PI


def mixture(good: Array, bad: Array, f_good: Array, *, xp: ModuleType = np) -> Array:
    """Pointwise ln(f_good L_good + (1 - f_good) L_bad), from the two log likelihoods (Press 1997)."""
    with np.errstate(divide="ignore"):  # f_good may be exactly 0 or 1
        return xp.logaddexp(xp.log(f_good) + good, xp.log1p(-f_good) + bad)


def probability_bad(good: Array, bad: Array, f_good: Array, *, xp: ModuleType = np) -> Array:
    """Each point's probability of being bad under `mixture`; average it over the posterior."""
    with np.errstate(divide="ignore"):
        return xp.exp(xp.log1p(-f_good) + bad - mixture(good, bad, f_good, xp=xp))

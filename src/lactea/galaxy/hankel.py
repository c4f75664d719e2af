"""Hankel transforms of functions sampled evenly in a logarithm."""

from functools import cache

import numpy as np
from scipy.special import erfc, jv, loggamma

from lactea.result import Floats

_SMOOTH_BELOW = -3.0


def last_weight(step: float) -> float:
    """The ln(k R) beyond which the weights vanish."""
    return float(np.log(6 / step) + 28 * step)


def weights(order: int, first: Floats, second: Floats, step: float) -> Floats:
    """The matrix w with  integral g(k) J(k R) dk = sum_j w[i, j] g(k_j) / R_i.

    `first` is ln R_i and `second` is ln k_j, which must be spaced by `step`. The weights are b J(b) at
    b = k R with its oscillations above the sampling's Nyquist frequency filtered out, which its Mellin
    transform 2^(-iw) Gamma((n + 1 - iw) / 2) / Gamma((n + 1 + iw) / 2) makes easy. The error falls as
    exp(-pi a / step) for a g that is analytic within a of the real ln k axis.
    """
    log_b, place = np.unique(np.round(first[:, None] + second, 12), return_inverse=True)
    smooth, ringing = log_b < _SMOOTH_BELOW, (log_b >= _SMOOTH_BELOW) & (log_b < last_weight(step))
    values = np.zeros_like(log_b)
    b = np.exp(log_b[smooth])
    values[smooth] = b * jv(order, b)
    frequency, amplitude, phase = _filtered_spectrum(order, step)
    values[ringing] = np.cos(log_b[ringing, None] * frequency + phase) @ amplitude
    return step * values[place].reshape(len(first), len(second))


@cache
def _filtered_spectrum(order: int, step: float) -> tuple[Floats, Floats, Floats]:
    spacing = 0.12  # repeats the weights every 52 in ln b, far outside the range used
    frequency = np.arange(spacing / 2, 6 / step, spacing)
    window = erfc((frequency * step - np.pi) / 0.4) / 2
    phase = -frequency * np.log(2) + 2 * loggamma((order + 1 - 1j * frequency) / 2).imag
    return frequency, window * spacing / np.pi, phase

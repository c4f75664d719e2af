"""Fixed rules for integrands whose scale is not known in advance.

Each is the trapezoid rule in a logarithm, which converges exponentially and treats every decade alike,
with tails that thin out double-exponentially to absorb power-law ends.
"""

from typing import NamedTuple

import numpy as np

from lactea.result import Floats


class Rule(NamedTuple):
    nodes: Floats
    weights: Floats


def _logarithms(low: float, high: float, step: float, reach: tuple[float, float]) -> Rule:
    """Nodes spaced by `step` from `low` to `high`, then ever more widely out to the two ends of `reach`."""
    t = np.arange(low - 6, high + 6, step)
    below, above = np.exp(low - t), np.exp(t - high)
    nodes, weights = t - below + above, step * (1 + below + above)
    kept = (nodes > reach[0]) & (nodes < reach[1])
    return Rule(nodes[kept], weights[kept])


def unit_interval(low: float, high: float, step: float, reach: tuple[float, float]) -> Rule:
    """A rule on (0, 1), evenly spaced in ln(x / (1 - x))."""
    logit, weights = _logarithms(low, high, step, reach)
    x, rest = 1 / (1 + np.exp(-logit)), 1 / (1 + np.exp(logit))
    return Rule(x, weights * x * rest)


def half_line(low: float, high: float, step: float, reach: tuple[float, float]) -> Rule:
    """A rule on (0, infinity), evenly spaced in ln x."""
    log, weights = _logarithms(low, high, step, reach)
    return Rule(np.exp(log), weights * np.exp(log))


INWARD = unit_interval(-11, 3.5, 0.27, (-90, 24))
"""From the centre to a given radius, in units of that radius."""

OUTWARD = half_line(-10, 10, 0.27, (-90, 100))
"""From a given radius to infinity, in kpc beyond it."""

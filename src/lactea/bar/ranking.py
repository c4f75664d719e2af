"""The bar angle that a scan prefers, and how sure that is."""

from typing import NamedTuple

import numpy as np

from lactea.result import Floats

_RESAMPLES = 2000


class Ranking(NamedTuple):
    """Angles are in the unit given.

    Attributes:
        behind: Each angle's held-out ln likelihood less the best one's, and `error` is its standard error.
        peak: Where the likelihood is highest, between the angles tried; `resampled` has it for other skies.
    """

    behind: Floats
    error: Floats
    peak: float
    resampled: Floats


def rank(angles: Floats, scores: Floats, rng: np.random.Generator) -> Ranking:
    """`scores` holds the held-out ln likelihood of each patch, (angles, patches), for rising angles.

    Patches are nearly independent, so resampling them shows how the ranking would vary with the noise.
    """
    totals, count = scores.sum(axis=1), scores.shape[1]
    differences = scores - scores[np.argmax(totals)]
    others = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES) @ differences.T
    return Ranking(
        totals - totals.max(),
        np.sqrt(count) * differences.std(axis=1),
        _peak(angles, totals),
        np.array([_peak(angles, row) for row in others]),
    )


def _peak(angles: Floats, totals: Floats) -> float:
    """The top of the parabola through the best angle and its neighbours."""
    best = int(np.argmax(totals))
    if best in (0, angles.size - 1):
        return float(angles[best])
    near = slice(best - 1, best + 2)
    curvature, slope, _ = np.polyfit(angles[near] - angles[best], totals[near] - totals[best], 2)
    return float(angles[best] - slope / (2 * curvature))

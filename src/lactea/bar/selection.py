"""Choosing the penalties' weights: the paper's equal-terms rule, then cross-validation on sky patches."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lactea.bar.densities import density_at, density_on
from lactea.bar.penalties import Penalty, Smoothing, Weights
from lactea.bar.scene import Scene
from lactea.bar.screening import FOLDS
from lactea.bar.solver import Linearised, Measurements, linear_solve, penalty_terms
from lactea.galaxy.model import Galaxy
from lactea.result import Floats
from lactea.threads import across_cores

_TEST_TURN = np.radians(10.0)
RANGE = np.array([[3e-3, 1e4], [1e2, 1e7], [1.0, 1e6]])
"""The weights that the search may try. Weaker ones let the grid paint any foreground blemish onto the Galaxy."""

_LEAST_GAIN = 0.5
"""A change of weights must raise the held-out ln likelihood by this much, so that noise does not steer."""


def equal_terms(scene: Scene, parametric: Galaxy, smoothing: Smoothing, pixels: int) -> Weights:
    """The weights at which each term equals the expected chi^2 / 2 for a test model (section 2.3).

    The test model is the parametric fit with its bulge turned by 10 degrees, which offends all three terms.
    """
    x, y, z = np.ix_(*scene.grid.axes)
    cos, sin = np.cos(_TEST_TURN), np.sin(_TEST_TURN)
    bulge, disc = (density_on(part, scene.grid) for part in parametric.parts)
    turned = density_at(parametric.components["bulge"], cos * x + sin * y, cos * y - sin * x, z)
    test = np.log((turned + disc) / (bulge + disc)) / scene.freedom
    terms = np.asarray(penalty_terms(Penalty.build(scene.grid, Weights(1, 1, 1), smoothing), test))
    return Weights(*np.clip(pixels / 2 / np.maximum(terms, 1e-30), *RANGE.T).tolist())


@dataclass
class CrossValidation:
    """Predicts each value from a fit that leaves out its fold, in the model linearised about one solution."""

    model: Linearised
    data: Measurements
    fold: NDArray[np.intp]
    _guesses: dict[int, Floats] = field(default_factory=dict)

    def predictions(self, penalty: Penalty) -> Floats:
        def without(fold: int) -> Floats:
            kept = self.data._replace(weights=self.data.weights * (self.fold != fold))
            step = linear_solve(self.model, kept, penalty, guess=self._guesses.get(fold))
            self._guesses[fold] = step.change.field
            return step.predicted

        return np.choose(self.fold, across_cores(without, range(FOLDS)))


def log_likelihoods(data: Measurements, predicted: Floats) -> Floats:
    """For each value; zero for those that are left out."""
    weights = np.where(data.weights > 0, data.weights, np.sqrt(2 * np.pi))
    return np.log(weights / np.sqrt(2 * np.pi)) - (data.weights * (data.values - predicted)) ** 2 / 2


def climb(
    score: Callable[[Weights], Floats], start: Weights, held: Collection[str], factor: float
) -> tuple[Weights, dict[Weights, float]]:
    """Change one weight at a time by `factor` until none gains. Returns the best, and every total score.

    `score` gives each patch's held-out ln likelihood. A weight is lowered only for a gain of more than one
    standard error, since the sky cannot show the harm that too much freedom does along the line of sight.
    """
    best, scores, improved = start, {start: score(start)}, True
    while improved:
        improved = False
        for name, (low, high) in zip(Weights._fields, RANGE, strict=True):
            for change in () if name in held else (factor, 1 / factor):
                while True:
                    trial = best._replace(**{name: float(np.clip(getattr(best, name) * change, low, high))})
                    if any(np.allclose(trial, tried, rtol=0.3, atol=0) for tried in scores):
                        break
                    scores[trial] = score(trial)
                    gains = scores[trial] - scores[best]
                    if gains.sum() < max(_LEAST_GAIN, (change < 1) * gains.std() * np.sqrt(gains.size)):
                        break
                    best, improved = trial, True
    return best, {weights: float(each.sum()) for weights, each in scores.items()}

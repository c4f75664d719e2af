"""Choosing the penalties' weights: the paper's equal-terms rule, then cross-validation on sky patches."""

from collections.abc import Callable, Mapping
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

_TEST_TURN = np.radians(10.0)
_RANGE = np.array([[1e-5, 1e4], [1e-2, 1e7], [1e-2, 1e6]])
_LEAST_GAIN = 0.5
"""A change of weights must raise the held-out ln likelihood by this much, so that noise does not steer."""


def equal_terms(scene: Scene, parametric: Galaxy, smoothing: Smoothing, pixels: int) -> Weights:
    """The weights at which each term equals the expected chi^2 / 2 for a test model (section 2.3).

    The test model is the parametric fit turned by 10 degrees, which offends all three terms.
    """
    x, y, z = np.ix_(*scene.grid.axes)
    cos, sin = np.cos(_TEST_TURN), np.sin(_TEST_TURN)
    turned = density_at(parametric, cos * x + sin * y, cos * y - sin * x, z)
    test = np.log(turned / density_on(parametric, scene.grid)) / scene.freedom
    terms = np.asarray(penalty_terms(Penalty.build(scene.grid, Weights(1, 1, 1), smoothing), test))
    return Weights(*np.clip(pixels / 2 / np.maximum(terms, 1e-30), *_RANGE.T).tolist())


@dataclass
class CrossValidation:
    """Predicts each value from a fit that leaves out its fold, in the model linearised about one solution."""

    model: Linearised
    data: Measurements
    fold: NDArray[np.intp]
    _guesses: dict[int, Floats] = field(default_factory=dict)

    def predictions(self, penalty: Penalty) -> Floats:
        predicted = np.empty_like(self.data.values)
        for fold in range(FOLDS):
            held = self.fold == fold
            kept = self.data._replace(weights=self.data.weights * ~held)
            step = linear_solve(self.model, kept, penalty, guess=self._guesses.get(fold))
            self._guesses[fold], predicted[held] = step.change.field, step.predicted[held]
        return predicted


def log_likelihoods(data: Measurements, predicted: Floats) -> Floats:
    """For each value; zero for those that are left out."""
    weights = np.where(data.weights > 0, data.weights, np.sqrt(2 * np.pi))
    return np.log(weights / np.sqrt(2 * np.pi)) - (data.weights * (data.values - predicted)) ** 2 / 2


def climb(
    score: Callable[[Weights], float], start: Weights, held: Mapping[str, float], factor: float
) -> tuple[Weights, dict[Weights, float]]:
    """Change one weight at a time by `factor` until none gains. Returns the best, and every score."""
    best = start._replace(**held)
    scores = {best: score(best)}
    improved = True
    while improved:
        improved = False
        for name, (low, high) in zip(Weights._fields, _RANGE, strict=True):
            for change in () if name in held else (1 / factor, factor):
                while low <= (value := float(f"{getattr(best, name) * change:.6g}")) <= high:
                    trial = best._replace(**{name: value})
                    if any(np.allclose(trial, tried, rtol=1e-3, atol=0) for tried in scores):
                        break
                    scores[trial] = score(trial)
                    if scores[trial] < scores[best] + _LEAST_GAIN:
                        break
                    best, improved = trial, True
    return best, scores

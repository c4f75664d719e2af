"""Posterior predictive checks: does the fitted model produce data like those it was given?"""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from lactea.mass.compiled import Scene
from lactea.mass.problem import Problem
from lactea.result import Floats
from lactea.sky.dataset import RANDOM_NUMBERS_PER_ROW, Dataset, Measurements

FAILS_BELOW = 0.01
REPLICATIONS = 512
CURVE_RADII = np.geomspace(0.1, 100, 61)


@dataclass(frozen=True)
class Check:
    """One data set against the posterior.

    Attributes:
        residuals: The posterior mean of each row's standardised residuals, (rows, quantities).
        expected: The 16th, 50th and 84th percentiles of each row's prediction, where it is one number.
        widths: The errors of such rows, with any scatter added.
        p_values: For each statistic, how often data simulated from the posterior are at least as extreme.
    """

    dataset: Dataset
    residuals: Floats
    probability_bad: Floats
    expected: Floats | None
    widths: Floats | None
    p_values: dict[str, float]

    @property
    def failed(self) -> list[str]:
        return [name for name, p in self.p_values.items() if p < FAILS_BELOW]


def examine(problem: Problem, draws: Floats, rng: np.random.Generator) -> tuple[dict[str, Check], Floats]:
    """A check of each data set, and v_c^2 at CURVE_RADII as (draws, components, radii)."""
    datasets = {
        n: term for n, term in {**problem.constraints, **problem.checks}.items() if isinstance(term, Dataset)
    }
    chosen = draws[rng.choice(len(draws), REPLICATIONS)]
    normals = [
        rng.standard_normal((REPLICATIONS, len(dataset.positions()[1]), RANDOM_NUMBERS_PER_ROW))
        for dataset in datasets.values()
    ]
    outcomes, curves = problem.compiled.map(_replicate, chosen, *normals)
    return {
        name: _check(datasets[name], *outcome) for name, outcome in zip(datasets, outcomes, strict=True)
    }, curves


def _replicate(scene: Scene, *normals: Array) -> tuple[list[Any], Array]:
    view, outcomes = scene.view(), []
    datasets = [term for term in scene.constraints + scene.checks if isinstance(term, Dataset)]
    for term, numbers in zip(datasets, normals, strict=True):
        dataset = term.with_modes(view, numbers[:, -1])
        expected = (dataset.expected(view), dataset.widths) if isinstance(dataset, Measurements) else None
        outcomes.append(
            (*dataset.compare(view), dataset.simulate(view, numbers).compare(view).residuals, expected)
        )
    curves = [-CURVE_RADII * part.field_along(CURVE_RADII, 0.0).radial for part in view.galaxy.parts]
    return outcomes, jnp.stack(curves)


def _check(dataset: Dataset, real: Floats, bad: Floats, simulated: Floats, expected: Any) -> Check:
    order = np.argsort(dataset.positions()[1], kind="stable")
    seen, replicated = _statistics(real[:, order]), _statistics(simulated[:, order])
    p_values = {name: float(np.mean(replicated[name] >= seen[name])) for name in seen}
    band, widths = (
        (np.percentile(expected[0], [16, 50, 84], axis=0), expected[1].mean(axis=0))
        if expected
        else (None, None)
    )
    return Check(dataset, real.mean(axis=0), bad.mean(axis=0), band, widths, p_values)


def _statistics(residuals: Floats) -> dict[str, Floats]:
    """Too much scatter, a wild row, and neighbours that miss in the same direction."""
    squares = (residuals**2).sum(axis=2)
    statistics = {"scatter": squares.sum(axis=1)}
    if residuals.shape[1] >= 5:
        neighbours = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=(1, 2))
        statistics |= {"outlier": squares.max(axis=1), "trend": neighbours / statistics["scatter"]}
    return statistics

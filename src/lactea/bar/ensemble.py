"""Draws from the posterior, by refitting perturbed data under perturbed penalties.

For a linear model this gives exact draws (randomise-then-optimise: Bardsley et al. 2014). The penalties
are read as a Gaussian prior, so the draws explore what the map leaves undetermined, as well as its noise.
"""

import numpy as np

from lactea.bar.penalties import Penalty
from lactea.bar.scene import Scene, State
from lactea.bar.solver import Linearised, Measurements, linear_solve

_CORRECTIONS = 2


def draw(
    scene: Scene, model: Linearised, data: Measurements, penalty: Penalty, rng: np.random.Generator
) -> State:
    """One draw, as a change from the solution about which `model` is linearised."""
    errors = np.divide(1, data.weights, out=np.zeros_like(data.weights), where=data.weights > 0)
    values = data.values + rng.normal(0, errors)
    shake = State(rng.normal(size=model.state.parameters.size), penalty.noise(rng))
    step = linear_solve(model, data._replace(values=values), penalty, shake=shake)
    for _ in range(_CORRECTIONS):
        # Draws move far along directions that cancel only to first order, so they are brought back to the data.
        curvature = np.asarray(scene.predict(model.state.moved(step.change))) - step.predicted
        bent = data._replace(values=values - curvature)
        step = linear_solve(model, bent, penalty, shake=shake, guess=step.change.field)
    return step.change

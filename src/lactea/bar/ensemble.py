"""Draws from the posterior, by refitting perturbed data under perturbed penalties.

For a linear model this gives exact draws (randomise-then-optimise: Bardsley et al. 2014). The penalties
are read as a Gaussian prior, so the draws explore what the map leaves undetermined, as well as its noise.
"""

import numpy as np

from lactea.bar.penalties import Penalty
from lactea.bar.scene import Scene, State
from lactea.bar.solver import Linearised, Measurements, follow_bend, linear_solve

_CORRECTIONS = 2


def draw(
    scene: Scene, model: Linearised, data: Measurements, penalty: Penalty, rng: np.random.Generator
) -> State:
    """One draw, as a change from the solution about which `model` is linearised."""
    errors = np.divide(1, data.weights, out=np.zeros_like(data.weights), where=data.weights > 0)
    data = data._replace(values=data.values + rng.normal(0, errors))
    shake = State(rng.normal(size=model.state.parameters.size), penalty.noise(rng))
    step = linear_solve(model, data, penalty, shake=shake)
    for _ in range(_CORRECTIONS):
        step = follow_bend(scene, model, data, penalty, step, shake)
    return step.change

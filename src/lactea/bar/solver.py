"""Gauss-Newton with preconditioned conjugate gradients, on any JAX device.

The objective is chi^2 / 2 + the penalties + |parameters|^2 / 2. Each step eliminates the few parameters
exactly and solves for the field, preconditioned by the inverse of the penalties' Hessian. Steps are found
in float32; the residuals that drive them, and the objective that accepts them, are in float64.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lactea.bar.penalties import Penalty
from lactea.bar.scene import Scene, State, Tangent
from lactea.progress import log
from lactea.result import Floats

Tree = TypeVar("Tree")

TOLERANCE = 0.2
"""A solve ends when a step lowers the objective by less. A one-sigma change in one number costs 0.5."""

MOST_STEPS = 30
MOST_ITERATIONS = 1000
_MEMORY = 8  # iterations over which the progress of conjugate gradients is judged


class Measurements(NamedTuple):
    """Magnitudes of pixels, then of clumps, and one over their errors: zero leaves a value out."""

    values: Floats
    weights: Floats


class Linearised(NamedTuple):
    """The forward model near `state`. Without `columns` the parameters stay as they are."""

    state: State
    predicted: Array
    tangent: Tangent
    columns: Array


class Step(NamedTuple):
    change: State
    predicted: Array
    iterations: Array


class Solution(NamedTuple):
    state: State
    objective: float
    steps: int
    iterations: int
    converged: bool


def solve(
    scene: Scene,
    data: Measurements,
    penalty: Penalty,
    start: State,
    columns: Callable[[State], Array] | None = None,
) -> Solution:
    """Minimise the objective over the field and, given their derivatives `columns`, the parameters."""
    state, iterations = start, 0
    value = objective(scene, data, penalty, state)
    for steps in range(1, MOST_STEPS + 1):
        model = linearise(scene, state, columns(state) if columns else None)
        step = linear_solve(model, data, penalty, share=0.02)
        iterations += int(step.iterations)
        before = value
        for length in 0.5 ** np.arange(8):
            trial = state.moved(step.change, length)
            if (lower := objective(scene, data, penalty, trial)) < value:
                state, value = trial, lower
                break
        log.debug("Step %d: objective %.2f after %d iterations, length %g", steps, value, iterations, length)
        if before - value < TOLERANCE:
            return Solution(state, value, steps, iterations, bool(np.isfinite(value)))
    return Solution(state, value, MOST_STEPS, iterations, False)


def objective(scene: Scene, data: Measurements, penalty: Penalty, state: State) -> float:
    misfit = data.weights * (data.values - np.asarray(scene.predict(state)))
    return float(misfit @ misfit + np.sum(np.square(state.parameters))) / 2 + float(
        np.sum(np.asarray(penalty_terms(penalty, state.field)))
    )


penalty_terms = jax.jit(Penalty.terms)


def linearise(scene: Scene, state: State, columns: Array | None = None) -> Linearised:
    predicted = scene.predict(state)
    if columns is None:
        columns = np.zeros((predicted.size, state.parameters.size))
    return Linearised(state, predicted, _tangent(scene, state), columns)


@jax.jit
def _tangent(scene: Scene, state: State) -> Tangent:
    tangent = scene.at(state.parameters).tangent(state.field)
    # Maps come in any unit, some beyond the range of float32.
    unit = tangent.light.max()
    return _single(replace(tangent, light=tangent.light / unit, pixel_gain=tangent.pixel_gain * unit))


def linear_solve(
    model: Linearised,
    data: Measurements,
    penalty: Penalty,
    *,
    share: float = 0.0,
    tolerance: float = TOLERANCE / 4,
    guess: Array | None = None,
    shake: State | None = None,
) -> Step:
    """The minimum of the linearised problem.

    It stops once the last few iterations gain less than `tolerance`, or less than `share` of the gain so
    far. `shake` is a constant force on the parameters and the field, which draws from the posterior.
    """
    state = model.state
    nothing = State(*(np.zeros(x.shape) for x in state))
    shake = shake or nothing
    # Projecting the columns out of the rows, which include the parameters' prior, leaves only the field.
    rows = np.vstack([data.weights[:, None] * np.asarray(model.columns), np.eye(state.parameters.size)])
    basis, triangle = np.linalg.qr(rows)
    misfit = np.concatenate(
        [
            data.weights * (data.values - np.asarray(model.predicted)),
            shake.parameters - np.asarray(state.parameters),
        ]
    )
    count = data.values.size
    left = (misfit - basis @ (basis.T @ misfit))[:count]
    start = nothing.field if guess is None else guess
    inputs = data.weights, basis[:count], left, state.field, shake.field, start, share, tolerance
    change, response, iterations = _field_step(
        model.tangent, penalty, *(np.asarray(x, np.float32) for x in inputs)
    )
    misfit[:count] -= data.weights * np.asarray(response)
    shift = np.linalg.solve(triangle, basis.T @ misfit) * np.any(model.columns, axis=0)
    predicted = np.asarray(model.predicted) + np.asarray(response) + np.asarray(model.columns) @ shift
    return Step(State(shift, np.asarray(change, float)), predicted, int(iterations))


@jax.jit
def _field_step(
    tangent: Tangent,
    penalty: Penalty,
    weights: Array,
    basis: Array,
    misfit: Array,
    field: Array,
    shake: Array,
    guess: Array,
    share: Array,
    tolerance: Array,
) -> tuple[Array, Array, Array]:
    penalty = _single(penalty)

    def pull(misfit: Array, change: Array, field: Array) -> Array:
        """Minus the objective's gradient, after `change` has brought the field to `field`."""
        response, transpose = jax.vjp(tangent, change)
        response *= weights
        return transpose(weights * (misfit - response + basis @ (response @ basis)))[0] - penalty.gradient(
            field
        )

    # A GPU would otherwise multiply matrices with ten-bit fractions.
    with jax.default_matmul_precision("float32"):
        force = pull(misfit, guess, field + guess) + shake
        change, iterations = _conjugate_gradients(
            lambda direction: -pull(0.0, direction, direction), penalty.precondition, force, share, tolerance
        )
        return guess + change, tangent(guess + change), iterations


def _conjugate_gradients(
    hessian: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    force: Array,
    share: Array,
    tolerance: Array,
) -> tuple[Array, Array]:
    """Solve hessian(x) = force. It stops on the fall of the objective, where library versions use a norm."""

    def unfinished(carry: tuple[Array, ...]) -> Array:
        *_, recent, total, count = carry
        return (count == 0) | (count < MOST_ITERATIONS) & (
            recent.sum() > jnp.maximum(tolerance, share * total)
        )

    def advance(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        x, force, direction, size, recent, total, count = carry
        descent = precondition(force)
        new_size = jnp.vdot(force, descent)
        direction = descent + jnp.nan_to_num(new_size / size) * direction
        curvature = hessian(direction)
        length = jnp.nan_to_num(new_size / jnp.vdot(direction, curvature))
        gain = length * new_size / 2
        recent = recent.at[count % _MEMORY].set(gain)
        return (
            x + length * direction,
            force - length * curvature,
            direction,
            new_size,
            recent,
            total + gain,
            count + 1,
        )

    zero, one = jnp.zeros_like(force), jnp.ones((), force.dtype)
    first = zero, force, zero, one, jnp.full(_MEMORY, jnp.inf, force.dtype), 0 * one, 0
    x, *_, count = jax.lax.while_loop(unfinished, advance, first)
    return x, count


def _single(tree: Tree) -> Tree:
    return jax.tree.map(lambda x: x.astype(jnp.float32) if x.dtype == jnp.float64 else x, tree)

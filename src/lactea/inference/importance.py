"""Adaptive importance sampling: independent draws and the evidence from a fitted Student-t mixture."""

from collections.abc import Callable

import numpy as np

from lactea.inference.draws import Draws
from lactea.inference.proposal import StudentMixture
from lactea.inference.smc import LogDensity
from lactea.inference.weights import (
    PARETO_LIMIT,
    effective_size,
    ln_evidence,
    log_sum_exp,
    next_power,
    pareto_k,
    resample,
)
from lactea.progress import log
from lactea.result import Floats

CHAINS = 4
LOWEST_EFFICIENCY = 0.01
"""With fewer effective samples per call than this, the proposal has probably missed part of the target."""


def degrees_of_freedom(dimensions: int) -> float:
    """Tails heavy enough to be safe, but not so heavy that many dimensions multiply the waste."""
    return 5.0 + dimensions / 2


def adapt(
    log_target: LogDensity, proposal: StudentMixture, rng: np.random.Generator, rounds: int = 10
) -> StudentMixture:
    """Refit the proposal to its own weighted draws until it stops improving.

    Recent rounds are pooled, weighted against the average of their proposals (Cornuet et al. 2012), and
    the weights are flattened for as long as too few of them count.
    """
    dimensions = proposal.centres.shape[1]
    size = 800 + 100 * dimensions
    recent: list[tuple[StudentMixture, Floats, Floats]] = []
    best = 0.0
    for done in range(rounds):
        fresh = proposal.sample(rng, size)
        recent = [*recent[-3:], (proposal, fresh, log_target(fresh))]
        efficiency = effective_size(recent[-1][2] - proposal.log_density(fresh)) / size
        log.debug("adaptation round %d: %.0f%% efficient", done + 1, 100 * efficiency)
        if efficiency == 0:
            break
        proposals, batches, heights = zip(*recent, strict=True)
        points = np.concatenate(batches)
        pooled = log_sum_exp(np.array([each.log_density(points) for each in proposals]), axis=0)
        log_weights = np.concatenate(heights) - pooled
        log_weights *= next_power(log_weights, min(0.3, 15 * dimensions / len(points)))
        count = min(5, int(effective_size(log_weights) / (20 + 3 * dimensions**2)))
        if count > len(proposal.shares):
            proposal = StudentMixture.fit(points, log_weights, rng, components=count, dof=proposal.dof)
        else:
            proposal = proposal.refit(points, log_weights)
        if efficiency > 0.6 or (done >= 2 and 0.1 < efficiency < 1.15 * best):
            break
        best = max(best, efficiency)
    return proposal.blend(proposal.widen(1 + 2 / np.sqrt(dimensions)), 0.1)


def importance_sample(
    log_target: LogDensity,
    proposal: StudentMixture,
    rng: np.random.Generator,
    wanted: int,
    parameters: Callable[[Floats], Floats],
) -> Draws:
    """Draw from a fixed proposal until every one of the `parameters` has `wanted` effective samples."""
    points, log_weights = np.empty((0, proposal.centres.shape[1])), np.empty(0)
    more, kept = 2 * wanted, CHAINS * int(np.ceil(3 * wanted / CHAINS))
    while True:
        fresh = proposal.sample(rng, more)
        points = np.concatenate([points, fresh])
        log_weights = np.concatenate([log_weights, log_target(fresh) - proposal.log_density(fresh)])
        if not np.isfinite(log_weights).any():
            raise FloatingPointError("the posterior is zero at every proposed point")
        chosen = np.sort(resample(log_weights, kept, rng))
        ess = _worst_effective_size(parameters(points), np.bincount(chosen, minlength=len(points)) / kept)
        hopeless = len(points) > 10 * wanted and ess < LOWEST_EFFICIENCY * len(points)
        if ess >= wanted or hopeless:
            break
        more = int(len(points) * np.clip(1.1 * wanted / ess - 1, 0.1, 2))
    tail = pareto_k(log_weights)
    failure = ""
    if hopeless:
        failure = f"only {ess:.0f} of {len(points)} importance samples were effective"
    elif tail > PARETO_LIMIT:
        failure = f"the importance weights have a heavy tail (Pareto k = {tail:.2f})"
    chains = points[chosen].reshape(CHAINS, kept // CHAINS, -1)
    diagnostics = {"pareto_k": tail, "efficiency": ess / len(points)}
    return Draws(chains, ess, *ln_evidence(log_weights), "importance", diagnostics, failure)


def _worst_effective_size(values: Floats, weights: Floats) -> float:
    """A parameter's variance over that of its weighted mean (Owen 2013, eq. 9.9), or Kish's size if less."""
    squares = (values - weights @ values) ** 2
    each = weights @ squares / np.maximum(weights**2 @ squares, 1e-300)
    return max(1.0, float(min(each.min(), 1 / (weights @ weights))))

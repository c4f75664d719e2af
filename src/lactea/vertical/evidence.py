"""The evidence and posterior of one model: a fast method, and a safe one for when that cannot be trusted.

Fast: importance sampling from a Student-t mixture grown around the best peak. It is blind to mass far from
that peak, so it is used only if no rival peak, and no single disc, fits nearly as well.
Safe: tempering from the prior finds all the mass, and a mixture fitted to its particles then measures it.
"""

from dataclasses import dataclass

import numpy as np

from lactea.inference.proposal import StudentMixture
from lactea.inference.smc import temper
from lactea.inference.weights import (
    PARETO_LIMIT,
    effective_size,
    ln_evidence,
    next_power,
    normalise,
    pareto_k,
    resample,
)
from lactea.result import Floats
from lactea.vertical.charts import Chart, PriorChart, PriorStart
from lactea.vertical.model import Problem
from lactea.vertical.modes import Peaks, find_peaks

TOLERANCE = 0.015
"""The error in ln Z at which sampling stops."""
DRAWS = 2000
RIVAL_DROP = 14.0
"""A peak this far below the best, in log likelihood, holds no mass that matters even if it is much broader."""


@dataclass(frozen=True)
class Posterior:
    """`draws` are equally weighted, `method` is "fast" or "safe", and `calls` counts likelihoods."""

    draws: dict[str, Floats]
    ln_evidence: float
    ln_evidence_error: float
    ess: float
    method: str
    converged: bool
    calls: int


@dataclass(frozen=True)
class _Sample:
    points: Floats
    log_weights: Floats
    values: dict[str, Floats]

    def __add__(self, other: "_Sample") -> "_Sample":
        values = {name: np.concatenate([column, other.values[name]]) for name, column in self.values.items()}
        points = np.concatenate([self.points, other.points])
        return _Sample(points, np.concatenate([self.log_weights, other.log_weights]), values)

    @property
    def error(self) -> float:
        return ln_evidence(self.log_weights)[1]

    def is_sound(self, tolerance: float) -> bool:
        """A heavy tail is harmless only while its largest weight is a small part of the error."""
        if self.error > tolerance:
            return False
        return normalise(self.log_weights).max() < tolerance / 4 or pareto_k(self.log_weights) < PARETO_LIMIT


def integrate(problem: Problem, rng: np.random.Generator, tolerance: float = TOLERANCE) -> Posterior:
    peaks = find_peaks(problem, rng)
    return _fast(peaks, rng, tolerance) or _safe(PriorChart(problem, peaks.chart.scatter), rng, tolerance)


def _fast(peaks: Peaks, rng: np.random.Generator, tolerance: float) -> Posterior | None:
    if peaks.single_disc_drop < RIVAL_DROP:
        return None
    chart = peaks.chart
    proposal = _settle(chart, peaks.proposal, rng)
    if proposal is None:
        return None
    sample = _refine(chart, proposal, rng, tolerance, components=4, batch=1500, rounds=5)
    if not sample.is_sound(tolerance) or _has_rival(peaks, sample):
        return None
    return _posterior(sample, rng, "fast", True, chart.calls)


def _has_rival(peaks: Peaks, sample: _Sample) -> bool:
    """Whether a climb ended high, but outside the region that was sampled."""
    rivals = peaks.points[peaks.drops < RIVAL_DROP]
    reached = sample.points[sample.log_weights > sample.log_weights.max() - 7, : rivals.shape[1]]
    margin = reached.std(axis=0)
    return bool(((rivals < reached.min(axis=0) - margin) | (rivals > reached.max(axis=0) + margin)).any())


def _safe(chart: PriorChart, rng: np.random.Generator, tolerance: float) -> Posterior:
    for particles in (1024, 4096):
        run = temper(chart.log_density, PriorStart(chart), rng, particles=particles, max_moves=6)
        proposal = StudentMixture.fit(run.draws, np.zeros(particles), rng, components=12, steps=12)
        sample = _refine(chart, proposal, rng, tolerance, components=16, batch=4 * particles, rounds=6)
        estimate, error = ln_evidence(sample.log_weights)
        agrees = run.ln_evidence - estimate < 4 * np.hypot(run.ln_evidence_error, error)
        if converged := bool(agrees and sample.is_sound(2 * tolerance)):
            break
    return _posterior(sample, rng, "safe", converged, chart.calls)


def _draw(chart: Chart, proposal: StudentMixture, rng: np.random.Generator, size: int) -> _Sample:
    points = proposal.sample(rng, size)
    log_density, values = chart.evaluate(points)
    return _Sample(points, log_density - proposal.log_density(points), values)


def _settle(chart: Chart, proposal: StudentMixture, rng: np.random.Generator) -> StudentMixture | None:
    """Walk a single component onto the posterior, tempering the weights while they are too uneven."""
    for _ in range(8):
        sample = _draw(chart, proposal, rng, 600)
        if np.isfinite(sample.log_weights).sum() < 60:
            break
        power = next_power(sample.log_weights, 0.15)
        proposal = proposal.refit(sample.points, power * sample.log_weights, steps=2)
        if power == 1:
            return proposal
    return None


def _refine(
    chart: Chart,
    proposal: StudentMixture,
    rng: np.random.Generator,
    tolerance: float,
    *,
    components: int,
    batch: int,
    rounds: int,
) -> _Sample:
    """Improve the proposal until a sample from it alone is sound, or the rounds run out."""
    for turn in range(rounds):
        last = turn == rounds - 1
        guarded = proposal.blend(_envelope(proposal), 0.1)
        sample = _draw(chart, guarded, rng, batch)
        wanted = 1.15 * batch * (sample.error / tolerance) ** 2
        # Sampling on is cheaper than adapting again, but the first proposal has never seen the tails.
        if (
            last
            or (turn and wanted < (2 + 2 * turn) * batch)
            or (tolerance > 3 * TOLERANCE and wanted < batch)
        ):
            for _ in range(3):
                size = len(sample.points)
                more = min(1.15 * size * (sample.error / tolerance) ** 2, 16 * batch) - size
                if sample.error <= tolerance or more < 1:
                    break
                sample += _draw(chart, guarded, rng, int(more))
            if last or sample.is_sound(tolerance):
                break
        proposal = _adapt(proposal, sample, rng, components)
    return sample


def _envelope(proposal: StudentMixture) -> StudentMixture:
    """One broad component over the whole mixture, which bounds the weights where the mixture is thin."""
    centre = proposal.shares @ proposal.centres
    offsets = proposal.centres - centre
    scale = np.tensordot(proposal.shares, proposal.scales, 1) + offsets.T * proposal.shares @ offsets
    return StudentMixture.around(centre, 3 * scale)


def _adapt(
    proposal: StudentMixture, sample: _Sample, rng: np.random.Generator, components: int
) -> StudentMixture:
    log_weights = sample.log_weights * next_power(sample.log_weights, 0.1)
    if len(proposal.shares) < components // 2:
        return StudentMixture.fit(sample.points, log_weights, rng, components=components, steps=6)
    return proposal.refit(sample.points, log_weights, steps=3)


def _posterior(
    sample: _Sample, rng: np.random.Generator, method: str, converged: bool, calls: int
) -> Posterior:
    rows = resample(sample.log_weights, DRAWS, rng)
    draws = {name: column[rows] for name, column in sample.values.items()}
    size = effective_size(sample.log_weights)
    return Posterior(draws, *ln_evidence(sample.log_weights), size, method, converged, calls)

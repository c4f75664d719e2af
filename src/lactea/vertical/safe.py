"""The safe evidence, for posteriors with several peaks, or that spread along thin, curved sheets.

Tempering from the prior finds where the mass is. A large Student-t mixture, started on those particles,
then measures it by importance sampling. Particles at which the mixture stays too thin mark mass that it may
have missed, and their share is added to the error.
"""

from dataclasses import dataclass, replace

import numpy as np

from lactea.inference.proposal import StudentMixture
from lactea.inference.smc import temper
from lactea.inference.weights import effective_size, ln_evidence, normalise, resample
from lactea.result import Floats
from lactea.vertical.charts import PriorChart, PriorStart
from lactea.vertical.fast import ROUGH
from lactea.vertical.modes import Peaks
from lactea.vertical.priors import Range
from lactea.vertical.sample import Posterior, Sample, guard

_BATCH = 6000
_ROUNDS = 10
_MOST_NODES = 15_000_000
"""Draws x nodes in the final sample."""


@dataclass(frozen=True)
class _Lesson:
    """Points to fit the mixture to, and their log posterior. The weights sum to their effective number."""

    points: Floats
    log_density: Floats
    weights: Floats


def integrate_safely(peaks: Peaks, rng: np.random.Generator, tolerance: float) -> Posterior:
    chart = PriorChart(peaks.chart.problem, peaks.chart.sketch)
    scouts = _scout(chart, peaks, rng, 512 if tolerance > ROUGH else 1024)
    proposal = StudentMixture.fit(scouts.points, np.zeros(len(scouts.points)), rng, components=12, dof=4)
    if (merged := _merged_discs(chart, scouts, rng)) is not None:
        proposal = proposal.blend(merged, 0.2)
    lessons = [scouts]
    for turn in range(_ROUNDS):
        sample = Sample.draw(chart, guard(proposal), rng, _BATCH)
        # Each round that fails to reach the goal lowers it: drawing more is then the cheaper way.
        ready = sample.size_for(tolerance) < (2 + turn / 2) * _BATCH and _unseen(scouts, sample) < tolerance
        if turn == _ROUNDS - 1 or (ready and turn >= (0 if tolerance > ROUGH else 2)):
            break
        lessons.append(_lesson(sample))
        proposal = _improve(proposal, lessons, rng)
    if tolerance <= ROUGH:
        # The sample that ended the loop was picked for looking good, and few draws understate a heavy tail.
        sample = Sample.draw(chart, sample.proposal, rng, _BATCH * max(turn, 2))
    sample = sample.extend(rng, tolerance, max(_MOST_NODES // chart.problem.response.z.size, 5 * _BATCH))
    capped = replace(sample, log_weights=np.minimum(sample.log_weights, _ceiling(sample)))
    return capped.posterior(peaks, rng, "safe", _unseen(scouts, sample))


def _scout(chart: PriorChart, peaks: Peaks, rng: np.random.Generator, particles: int) -> _Lesson:
    """Temper with the scatter held: free, it would excuse any shape until the very last stages."""
    problem, scatter = chart.problem, chart.sketch.scatter
    held = replace(problem, priors=problem.priors.with_ranges(scatter=Range(scatter, scatter)))
    tempered = PriorChart(held, chart.sketch)
    run = temper(
        tempered.log_density, PriorStart(tempered), rng, particles=particles, components=6, max_moves=6
    )
    chart.calls += tempered.calls
    points = run.draws
    if "scatter" in chart.names:
        cells = len(peaks.scatter_chances)
        quantiles = (rng.choice(cells, particles, p=peaks.scatter_chances) + rng.random(particles)) / cells
        points = np.insert(points, chart.names.index("scatter"), np.log(quantiles / (1 - quantiles)), axis=1)
    return _Lesson(points, chart.log_density(points), np.full(particles, 0.5))


def _merged_discs(chart: PriorChart, scouts: _Lesson, rng: np.random.Generator) -> StudentMixture | None:
    """If one disc fits, so do two that are nearly alike. That sheet is so thin that tempering can lose it."""
    thin, thick = (
        [i for i, name in enumerate(chart.names) if name.startswith(disc)] for disc in ("H1", "H2")
    )
    if not thick or chart.problem.priors["H1"] != chart.problem.priors["H2"]:
        return None
    points = np.repeat(scouts.points, 4, axis=0)
    middle = np.where(rng.random((len(points), 1)) < 0.5, points[:, thin], points[:, thick])
    gaps = rng.normal(0, 0.1, middle.shape)
    share = rng.random((len(points), 1)) / 2
    points[:, thin], points[:, thick] = middle - share * gaps, middle + (1 - share) * gaps
    good = points[chart.log_density(points) > np.quantile(scouts.log_density, 0.1, method="lower")]
    return StudentMixture.fit(good, np.zeros(len(good)), rng, components=3) if len(good) > 30 else None


def _lesson(sample: Sample) -> _Lesson:
    """Weights are truncated (Ionides 2008), so that one lucky draw cannot take over the mixture."""
    capped = np.minimum(sample.log_weights, ln_evidence(sample.log_weights)[0] + np.log(_BATCH) / 2)
    log_density = sample.log_weights + sample.proposal.log_density(sample.points)
    return _Lesson(sample.points, log_density, normalise(capped) * effective_size(capped))


def _improve(proposal: StudentMixture, lessons: list[_Lesson], rng: np.random.Generator) -> StudentMixture:
    """Add components where the mixture is thinnest, and refit with extra weight on such places."""
    weights = np.concatenate([lesson.weights for lesson in lessons])
    rows, repeats = np.unique(resample(np.log(weights + 1e-300), _BATCH, rng), return_counts=True)
    points = np.concatenate([lesson.points for lesson in lessons])[rows]
    shortfall = np.concatenate([lesson.log_density for lesson in lessons])[rows] - guard(
        proposal
    ).log_density(points)
    shortfall = np.clip(shortfall - np.median(shortfall), -3, 4)
    seeds = np.unique(resample(np.log(repeats) + 1.5 * shortfall, 5, rng))
    return proposal.grow(points[seeds], 0.1).refit(points, np.log(repeats) + shortfall / 2)


def _ceiling(sample: Sample) -> float:
    """The log weight that would be 2% of the sample's total. Mass at higher weights is seldom drawn."""
    return ln_evidence(sample.log_weights)[0] + np.log(0.02 * len(sample.points))


def _unseen(scouts: _Lesson, sample: Sample) -> float:
    """The share of the scouts whose weight, had they been drawn, would be above the ceiling."""
    log_weights = scouts.log_density - sample.proposal.log_density(scouts.points)
    return float(np.mean(log_weights > _ceiling(sample)))

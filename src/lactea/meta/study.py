"""A whole meta-analysis: what goes in, the order of the work, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lactea.meta.assumptions import Assumptions
from lactea.meta.average import Average, Estimate, each
from lactea.meta.classical import Classical, classical
from lactea.meta.cubature import Integral, normalised
from lactea.meta.density import Curve, Pieces
from lactea.meta.disc import SUN_RADIUS, Values
from lactea.meta.influence import Influence, influence, leave_one_out
from lactea.meta.maximum import ln_maximum
from lactea.meta.methods import MethodTest, compare_methods
from lactea.meta.models import MODELS, Model
from lactea.meta.parameters import Parameters, parameters
from lactea.meta.problem import Batch, Indices, Measurements, Priors
from lactea.meta.sensitivity import sensitivity
from lactea.result import Floats, Summary

FEWER_DRAWS = 125
"""For the results that repeat the whole analysis: variations, and the posterior at a fixed R0."""


class Variation(NamedTuple):
    """Another treatment of the data: errors multiplied by `factor`, and some rows' groups left out."""

    label: str
    factor: Floats
    left_out: Indices


@dataclass(frozen=True)
class Study:
    """The rows as published, and how to combine them. `priors` holds only those that replace a default."""

    data: Measurements
    labels: Sequence[str]
    unit: str = ""
    methods: Sequence[str] = ()
    priors: Mapping[str, float] = field(default_factory=dict)
    assumptions: Assumptions = field(default_factory=Assumptions)
    variations: Sequence[Variation] = ()
    seed: int = 0

    def table_at(self, at: Values) -> Measurements:
        return self.assumptions.applied(self.data, at)[0].version(0)

    def solve(self, priors: Priors, at: Values, variation: Variation | None = None) -> Average:
        data = self.data
        if variation:
            data = replace(data, minus=data.minus * variation.factor, plus=data.plus * variation.factor)
        versions, ln_jacobian = self.assumptions.applied(data, at)
        batch = Batch.of(versions, [priors])
        if variation and variation.left_out.size:
            batch.included[data.group_of_row[variation.left_out]] = False
            kept = batch.included[data.group_of_row, 0]
            ln_jacobian = np.log(versions.plus[kept] / data.plus[kept, None]).sum(axis=0)
        return Average.of(batch, ln_jacobian, weak=self.assumptions.weak)


@dataclass(frozen=True)
class ModelFit:
    model: Model
    curve: Curve
    summary: Summary
    ln_evidence: float
    weight: float
    ln_maximum: float
    parameters: Parameters


class Shift(NamedTuple):
    """The average, and the best model's result, with one nuisance half an sd below and above its centre."""

    values: Floats
    average: Floats
    best: Floats


@dataclass(frozen=True)
class Findings:
    """`curve`, `summary` and the models' posteriors and evidences allow for the draws of the nuisances.

    The diagnostics, from `table` on, are for the nuisances' `centre`; `at_centre` is the average there.
    `without` has an entry for each row, and `variations` holds (average, best model) by label.
    """

    study: Study
    priors: Priors
    draws: Values
    average: Average
    curve: Curve
    summary: Summary
    fits: Sequence[ModelFit]
    centre: Values
    table: Measurements
    at_centre: Estimate
    probability_bad: Floats
    classical: Classical
    methods: MethodTest | None
    without: Sequence[Estimate]
    sensitivity: Mapping[str, Estimate]
    variations: Mapping[str, tuple[Estimate, Estimate]]
    shifts: Mapping[str, Shift]
    conditional: Curve | None

    @property
    def draw_weights(self) -> Floats:
        return self.average.shares().sum(axis=0)

    @property
    def best(self) -> ModelFit:
        return self.fits[self.average.best]


def consensus(study: Study) -> tuple[Priors, Values, Average]:
    """The priors, the draws of the nuisances, and every model's posterior for each."""
    assumptions = study.assumptions
    draws = assumptions.draw(assumptions.draws, study.seed)
    reach = assumptions.applied(study.data, draws)[0].value
    priors = replace(Priors.default(study.table_at(assumptions.medians), reach), **study.priors)
    return priors, draws, study.solve(priors, draws)


def analyse(study: Study, *, checks: bool = True) -> Findings:
    """Without `checks`, nothing is left out in turn and no other prior is tried."""
    priors, draws, average = consensus(study)
    weights = average.shares().sum(axis=0)
    centre = study.assumptions.medians
    if study.assumptions.weak:
        centre = {name: np.array([weights @ values]) for name, values in draws.items()}
    table = study.table_at(centre)
    central = Average.of(Batch.of(table, [priors])) if draws else average
    leave_out = checks and table.n_groups > 1

    def inspect(index: int) -> tuple[ModelFit, Influence | None]:
        integral = central.integrals[index]
        wanted = leave_out or integral.model.mixture
        fit = _fit(study, average, index, integral, parameters(integral, table, priors))
        return fit, influence(integral) if wanted else None

    inspected = each(inspect, range(len(MODELS)), len(table) * len(weights))
    influences = [found for _, found in inspected if found]
    mixtures = [index for index, model in enumerate(MODELS) if model.mixture]
    chances = np.array([found.probability_bad for fit, found in inspected if found and fit.model.mixture])
    without = leave_one_out(influences, table, priors) if leave_out else []
    curve = Pieces.of(average).curve()
    return Findings(
        study=study,
        priors=priors,
        draws=draws,
        average=average,
        curve=curve,
        summary=curve.summary(study.unit, average.estimate()),
        fits=[fit for fit, _ in inspected],
        centre=centre,
        table=table,
        at_centre=central.estimate(),
        probability_bad=(normalised(central.ln_evidence[mixtures]) @ chances)[table.group_of_row],
        classical=classical(table),
        methods=compare_methods(table, study.methods, study.seed) if len(study.methods) else None,
        without=[without[group] for group in table.group_of_row] if without else [],
        sensitivity=sensitivity(central, table, priors) if checks else {},
        variations=_variations(study, priors, average.best),
        shifts={name: _shift(study, priors, centre, name, average.best) for name in draws},
        conditional=_conditional(study, priors, centre),
    )


def _fit(study: Study, average: Average, index: int, central: Integral, found: Parameters) -> ModelFit:
    curve = Pieces.of(average, index).curve(tolerance=3e-5)
    summary = curve.summary(study.unit, average.estimate(index))
    ln_evidence, weight = float(average.ln_evidence[index]), float(average.shares()[index].sum())
    return ModelFit(central.model, curve, summary, ln_evidence, weight, ln_maximum(central), found)


def _fewer_draws(study: Study, held: Values | None = None) -> Values:
    """A weak prior needs them all, since its weight may fall on a few."""
    assumptions = study.assumptions
    count = assumptions.draws if assumptions.weak else min(assumptions.draws, FEWER_DRAWS)
    return assumptions.draw(count, study.seed, held)


def _variations(study: Study, priors: Priors, best: int) -> dict[str, tuple[Estimate, Estimate]]:
    if not study.variations:
        return {}
    draws = _fewer_draws(study)
    solved = {"as published": study.solve(priors, draws)}
    solved |= {variation.label: study.solve(priors, draws, variation) for variation in study.variations}
    return {label: (it.estimate(), it.estimate(best)) for label, it in solved.items()}


def _shift(study: Study, priors: Priors, centre: Values, name: str, best: int) -> Shift:
    """The offsets of Licquia & Newman's Table 6. A fixed nuisance moves by one per cent."""
    low, high = study.assumptions.nuisances[name].quantile(np.array([0.30854, 0.69146]))
    middle = centre[name][0]
    step = (high - low) / 2 or 0.01 * (abs(middle) or 1)
    values = middle + np.array([-1, 1]) * (min(step, middle / 2) if low > 0 else step)
    moments = study.solve(
        priors, {key: np.repeat(it, 2) for key, it in centre.items()} | {name: values}
    ).moments
    return Shift(values, np.array([it.mean for it in moments.averages()]), moments.mean[best])


def _conditional(study: Study, priors: Priors, centre: Values) -> Curve | None:
    """The posterior at one R0, for a mass model that has an R0 of its own."""
    if SUN_RADIUS not in centre:
        return None
    return Pieces.of(study.solve(priors, _fewer_draws(study, {SUN_RADIUS: centre[SUN_RADIUS]}))).curve()

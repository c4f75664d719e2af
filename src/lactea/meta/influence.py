"""What each group of rows does to one model: its chance of being bad, and the result without it.

Dividing the posterior by a group's likelihood leaves that group out, on the nodes already at hand.
Where that would move weight to cells that were not resolved, the integral is done afresh instead.
"""

from typing import NamedTuple

import numpy as np

from lactea.meta import fraction, lobatto
from lactea.meta.cubature import (
    TOLERANCE,
    Cells,
    Integral,
    at_nodes,
    bells_in,
    chunks,
    fraction_posterior,
    integrate,
    ln_sum,
    normalised,
    passes,
)
from lactea.meta.models import Bells
from lactea.meta.problem import Batch, Indices, Measurements, Priors
from lactea.result import Floats

_LN_NEGLIGIBLE = np.log(1e-7)


class Influence(NamedTuple):
    """One entry for each group. The last three describe the table without it."""

    probability_bad: Floats
    ln_evidence: Floats
    mean: Floats
    variance: Floats


def influence(integral: Integral, data: Measurements, priors: Priors, *, leave_out: bool) -> Influence:
    """Unless `leave_out`, only `probability_bad` is to be trusted."""
    matter, unresolved = _survey(integral)
    probability_bad, ln_mass = _reweighted(integral, matter)
    cells = integral.cells.take(matter)
    offset = (cells.start[0] - integral.mean[0] + lobatto.NODES[:, None] * cells.width[0]).ravel()
    ln_mass = ln_mass.reshape(data.n_groups, -1)
    share = normalised(ln_mass, axis=1)
    shift = share @ offset
    variance = np.einsum("gn,gn->g", share, (offset - shift[:, None]) ** 2)
    found = Influence(
        probability_bad, integral.ln_evidence + ln_sum(ln_mass, 1), integral.mean + shift, variance
    )
    if leave_out and unresolved.size:
        afresh = integrate(integral.model, Batch.leaving_out(data, priors, unresolved))
        for name in ("ln_evidence", "mean", "variance"):
            getattr(found, name)[unresolved] = getattr(afresh, name)
    return found


def _survey(integral: Integral) -> tuple[Indices, Indices]:
    """The cells that matter with any one group left out, and the groups that they cannot serve."""
    batch, parts = integral.batch, []
    for which in chunks(batch, len(integral.cells.version), integral.ln_mass[..., 0].size):
        cells = integral.cells.take(which)
        good, bad = bells_in(integral.model, batch, cells)
        # The larger of the two likelihoods is the mixture's, to within a modest factor.
        larger = (
            np.maximum(at_nodes(bad, cells, rows), at_nodes(good, cells, rows) if good else -np.inf)
            for rows in passes(batch)
        )
        parts.append(np.concatenate([ln_sum(integral.ln_mass[..., which] - it, (1, 2)) for it in larger]))
    ln_share = np.concatenate(parts, axis=1)
    ln_share -= ln_sum(ln_share, 1)[:, None]
    # A far cell matters more than its mass says, through the variance.
    cells = integral.cells
    distance = np.maximum(cells.start[0] - integral.mean, integral.mean - cells.start[0] - cells.width[0])
    ln_share += np.log1p(np.maximum(distance, 0) ** 2 / integral.variance)
    unresolved = (ln_share + integral.ln_error).max(axis=1) > np.log(4 * TOLERANCE)
    unresolved |= abs(integral.ln_evidence[0]) > 1e9  # dividing out so huge a ln L leaves only rounding error
    matter = (ln_share[~unresolved] > _LN_NEGLIGIBLE).any(axis=0)
    matter |= integral.ln_mass.max(axis=(0, 1)) > _LN_NEGLIGIBLE
    return np.flatnonzero(matter), np.flatnonzero(unresolved)


def _reweighted(integral: Integral, matter: Indices) -> tuple[Floats, Floats]:
    """Each group's chance of being bad, and ln(posterior / its likelihood) with axes (group, mu, cell)."""
    batch, parts = integral.batch, []
    probability_bad = np.zeros(batch.data.n_groups)
    for which in chunks(batch, len(matter), integral.ln_mass[..., 0].size):
        cells, ln_mass = integral.cells.take(matter[which]), integral.ln_mass[..., matter[which]]
        good, bad = bells_in(integral.model, batch, cells)
        if good is None:
            parts.append(
                np.concatenate([ln_sum(ln_mass - at_nodes(bad, cells, rows), 2) for rows in passes(batch)])
            )
            continue
        given = fraction_posterior(good, bad, batch, cells)
        pieces = []
        for rows in passes(batch):
            chance, ln_inverse = _in_mixture(good, bad, cells, rows, given, batch.data.n_groups)
            probability_bad[rows] += np.tensordot(chance, np.exp(ln_mass), 3)
            pieces.append(ln_sum(ln_mass + ln_inverse, 2))
        parts.append(np.concatenate(pieces))
    return np.minimum(probability_bad, 1), np.concatenate(parts, axis=-1)


def _in_mixture(
    good: Bells, bad: Bells, cells: Cells, rows: slice, given: Floats, n_groups: int
) -> tuple[Floats, Floats]:
    """The chance of being bad and ln(1 / L), each averaged over f_good, with axes (group, mu, t, cell)."""
    ln_good, ln_bad = at_nodes(good, cells, rows), at_nodes(bad, cells, rows)
    ratio = fraction.good_over_bad(ln_good, ln_bad)
    inverse, chance, term = np.zeros_like(ratio), np.zeros_like(ratio), np.empty_like(ratio)
    likely = given.max(axis=(1, 2, 3)) > 1e-7
    for f_good, probability in zip(fraction.nodes(n_groups)[0][likely], given[likely], strict=True):
        np.divide(probability / f_good, np.add(ratio, (1 - f_good) / f_good, out=term), out=term)
        inverse += term
        term *= 1 - f_good
        chance += term
    return chance, np.log(inverse) - fraction.floored(ln_good, ln_bad)

"""The posterior density of the true value, on a grid that follows its peaks."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lactea.meta import lobatto
from lactea.meta.average import Average, Estimate
from lactea.meta.cubature import Integral, ln_sum
from lactea.meta.problem import Indices
from lactea.result import Floats, Summary

_NEGLIGIBLE = 1e-12  # of the posterior, shared among the versions
_BANDWIDTH = 0.1  # of the scatter between nuisance draws


@dataclass(frozen=True)
class Curve:
    """A probability density that is linear between increasing values."""

    value: Floats
    density: Floats

    @classmethod
    def of(cls, value: Floats, height: Floats) -> Self:
        return cls(value, height / np.trapezoid(height, value))

    def quantiles(self, *fractions: float) -> list[float]:
        steps = np.diff(self.value) * (self.density[1:] + self.density[:-1]) / 2
        return np.interp(fractions, np.append(0, steps.cumsum()), self.value).tolist()

    def summary(self, unit: str = "", exact: Estimate | None = None) -> Summary:
        """With the `exact` moments of the integration, where there are any."""
        if exact is None:
            mean = float(np.trapezoid(self.value * self.density, self.value))
            exact = Estimate(
                mean, float(np.trapezoid((self.value - mean) ** 2 * self.density, self.value) ** 0.5)
            )
        low, median, high = self.quantiles(0.16, 0.5, 0.84)
        return Summary(exact.mean, exact.sd, median, low, high, unit)


class Pieces(NamedTuple):
    """A posterior as a sum of overlapping pieces. `ln_density` is at the Lobatto nodes: (node, piece)."""

    version: Indices
    start: Floats
    width: Floats
    ln_density: Floats

    @classmethod
    def of(cls, average: Average, only: int | None = None) -> Self:
        """The average over the models, or `only` one of them."""
        shares = zip(average.integrals, average.shares(only), strict=True)
        parts = [_pieces(integral, share) for integral, share in shares if share.sum() > _NEGLIGIBLE]
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def nodes(self) -> tuple[Floats, Floats]:
        """The nodes and their probabilities, with axes (node, piece)."""
        mass = np.exp(self.ln_density) * lobatto.WEIGHTS[:, None] * self.width
        return self.start + lobatto.NODES[:, None] * self.width, mass

    def at(self, x: Floats) -> Floats:
        """The density at increasing `x`, none of which may lie on the edge of a piece."""
        first, last = np.searchsorted(x, [self.start, self.start + self.width])
        count = last - first
        piece = np.repeat(np.arange(len(count)), count)
        point = np.arange(len(piece)) + np.repeat(first - (count.cumsum() - count), count)
        place = (x[point] - self.start[piece]) / self.width[piece]
        heights = np.exp(lobatto.interpolate_logarithm(self.ln_density, piece, place))
        return np.asarray(np.bincount(point, heights, len(x)), dtype=float)

    def curve(self, tolerance: float = 2e-6) -> Curve:
        """Halve the grid's steps until a straight line misses less than `tolerance` of the mass in each."""
        x = self._first_grid()
        y, (nodes, mass) = self.at(x), self.nodes()
        mean = np.sum(mass * nodes) / mass.sum()
        variance = np.sum(mass * (nodes - mean) ** 2)
        rough: NDArray[np.bool_] = np.ones(len(x) - 1, dtype=bool)
        while (steps := np.flatnonzero(rough & (np.diff(x) > 8 * np.abs(np.spacing(x[1:]))))).size:
            middle = (x[steps] + x[steps + 1]) / 2
            height = self.at(middle)
            area = np.abs(height - (y[steps] + y[steps + 1]) / 2) * (x[steps + 1] - x[steps])
            missed = area * (1 + (middle - mean) ** 2 / variance / 30) > 4 * tolerance  # tails set the sd
            rough[steps] = missed
            x, y = np.insert(x, steps + 1, middle), np.insert(y, steps + 1, height)
            rough = np.insert(rough, steps + 1, missed)
        return Curve.of(x, y)

    def _first_grid(self) -> Floats:
        """Points spread over the nodes by a low power of their mass, so that no minor peak is missed."""
        stride = 1 + len(self.start) // 5000
        x, mass = (array[1:-1, ::stride].ravel() for array in self.nodes())
        order = np.argsort(x)
        rank = np.cumsum(mass[order] ** 0.2)
        inner = x[order][np.searchsorted(rank, np.linspace(0, rank[-1], 64, endpoint=False))]
        low, high = self.start.min(), (self.start + self.width).max()
        margin = max(1e-9 * self.width.min(), 4 * np.spacing(max(abs(low), abs(high))))
        # An irrational nudge keeps every later midpoint off the edges, where pieces would count twice.
        inner = np.unique(inner)
        inner = inner[:-1] + np.diff(inner) / np.pi
        return np.unique([low + margin, *inner, high - margin])


def _pieces(integral: Integral, share: Floats) -> Pieces:
    cells = integral.cells
    ln_mass = ln_sum(integral.ln_mass, axis=1) + np.log(share + 1e-300)[cells.version]
    keep = ln_mass.max(axis=0) > np.log(_NEGLIGIBLE / len(share) ** 0.5)
    version, start, width = cells.version[keep], cells.start[0, keep], cells.width[0, keep]
    # Posteriors much narrower than the scatter between draws would add up to a comb, so those are widened.
    weight = share / share.sum()
    scatter = np.sqrt(weight @ (integral.mean - weight @ integral.mean) ** 2)
    if len(share) > 1:
        stretch = np.maximum(1, _BANDWIDTH * scatter / np.sqrt(integral.variance))[version]
        start, width = start + (stretch - 1) * (start - integral.mean[version]), width * stretch
    return Pieces(version, start, width, ln_mass[:, keep] - np.log(lobatto.WEIGHTS[:, None] * width))

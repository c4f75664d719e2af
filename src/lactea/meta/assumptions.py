"""Assumptions that rows share, such as R0 or an IMF, and the table as it would be under other values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from lactea.meta.disc import DiscRows, Values
from lactea.meta.problem import Measurements
from lactea.result import Floats

if TYPE_CHECKING:  # it imports SciPy, which a plain table can do without
    from lactea.inference.priors import Prior

DRAWS = 1000


@dataclass(frozen=True)
class Nuisance:
    """Each row's value and errors scale as (nuisance / assumed)^power."""

    prior: "Prior"
    unit: str
    power: Floats
    assumed: Floats

    @property
    def is_fixed(self) -> bool:
        return self.prior.low == self.prior.high

    def quantile(self, fraction: float | Floats) -> Floats:
        return self.prior.quantile(np.atleast_1d(fraction))


@dataclass(frozen=True)
class Assumptions:
    """With `weak` priors the rows may revise the nuisances; with strict ones they may not."""

    nuisances: Mapping[str, Nuisance] = field(default_factory=dict)
    disc_rows: DiscRows | None = None
    weak: bool = False
    draws: int = DRAWS

    @property
    def varying(self) -> list[str]:
        return [name for name, it in self.nuisances.items() if not it.is_fixed]

    @property
    def medians(self) -> dict[str, Floats]:
        return {name: it.quantile(0.5) for name, it in self.nuisances.items()}

    def draw(self, count: int, seed: int, held: Values | None = None) -> dict[str, Floats]:
        """Draws that fill the priors evenly, which err far less than random ones; one, if nothing varies.

        The first nuisance takes equal steps in probability, and the rest a shifted Kronecker sequence.
        """
        held = held or {}
        names = [name for name in self.varying if name not in held]
        index = np.arange(count if names else 1)
        ratio = 2.0  # the root of x^d = x + 1 spreads d - 1 coordinates best
        for _ in range(50):
            ratio = (1 + ratio) ** (1 / max(len(names), 2))
        rng = np.random.default_rng(seed)
        drawn = {name: np.repeat(value, len(index)) for name, value in {**self.medians, **held}.items()}
        for axis, name in enumerate(names):
            rank = np.argsort(np.argsort((rng.random() + index / ratio**axis) % 1)) if axis else index
            drawn[name] = self.nuisances[name].quantile((rank + 0.5) / count)
        return drawn

    def applied(self, data: Measurements, at: Values) -> tuple[Measurements, Floats]:
        """A version of the table for each set of values, and the log Jacobian of each rescaling."""
        factor = np.ones((len(data), 1))
        for name, it in self.nuisances.items():
            factor = factor * (at[name] / it.assumed[:, None]) ** it.power[:, None]
        value, minus, plus = (column[:, None] * factor for column in (data.value, data.minus, data.plus))
        if self.disc_rows:
            value = self.disc_rows.adjusted(value, at)
        return replace(data, value=value, minus=minus, plus=plus), np.log(factor).sum(axis=0)

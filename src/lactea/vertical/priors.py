"""Normalised priors on the parameters of a vertical profile."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lactea.errors import InputError, suggest
from lactea.result import Floats
from lactea.vertical.profiles import Numbers


@dataclass(frozen=True)
class Range:
    """A density proportional to 1 / (x + knee) between two limits, or a fixed value if they are equal.

    An infinite knee is flat, and a knee of zero is scale-free. Any other is flat below the knee and
    scale-free above it, which suits a quantity that may well be zero.
    """

    low: float
    high: float
    knee: float = np.inf

    @property
    def fixed(self) -> bool:
        return self.low == self.high

    @property
    def _span(self) -> float:
        return float(np.log((self.high + self.knee) / (self.low + self.knee)))

    def log_density(self, values: Floats) -> Floats:
        inside = (values > self.low) & (values < self.high)
        if np.isinf(self.knee):
            return np.where(inside, -np.log(self.high - self.low), -np.inf)
        return -np.log((values + self.knee) * self._span, out=np.full(values.shape, np.inf), where=inside)

    def quantile(self, fractions: Floats) -> Floats:
        if np.isinf(self.knee):
            return self.low + fractions * (self.high - self.low)
        return (self.low + self.knee) * np.exp(fractions * self._span) - self.knee

    def __str__(self) -> str:
        if self.fixed:
            return f"fixed at {self.low:g}"
        shape = {np.inf: "flat", 0: "scale-free"}.get(
            self.knee, f"scale-free above {self.knee:g}, flat below"
        )
        return f"{self.low:g} to {self.high:g}, {shape}"


def family(parameter: str) -> str:
    """The name under which a parameter's prior is kept: north and south share theirs."""
    return parameter.rstrip("NS")


@dataclass(frozen=True)
class Priors:
    """A range for each kind of parameter. If `ordered`, H1 < H2 on each side of the plane."""

    ranges: Mapping[str, Range]
    ordered: bool

    def __getitem__(self, parameter: str) -> Range:
        return self.ranges[family(parameter)]

    @property
    def has_gradient(self) -> bool:
        return self["radial_gradient"] != Range(0, 0)

    def with_ranges(self, **ranges: Range) -> Self:
        return replace(self, ranges={**self.ranges, **ranges})

    def with_limits(self, limits: Mapping[str, tuple[float, float]]) -> Self:
        """The same shapes between a user's limits."""
        ranges = {name: self._checked(name, *pair) for name, pair in limits.items()}
        priors = self.with_ranges(**ranges)
        if priors.ordered and priors.chance_of_order < 0.01:
            raise InputError("the priors on H1 and H2 must allow the thin disc (H1) to be the thinner")
        return priors

    def _checked(self, name: str, low: float, high: float) -> Range:
        if name not in self.ranges:
            raise InputError(f"there is no prior named '{name}'; {suggest(name, self.ranges)}")
        if not (np.isfinite([low, high]).all() and low <= high):
            raise InputError(
                f"the prior on {name} needs finite limits, the lower first, not {low:g}, {high:g}"
            )
        wanted = replace(self.ranges[name], low=low, high=high)
        may_be_zero = wanted.knee > 0 and (not wanted.fixed or name not in ("H1", "H2"))
        if name not in ("z_sun", "radial_gradient") and (low < 0 or (low == 0 and not may_be_zero)):
            raise InputError(f"the prior on {name} must start above zero, not at {low:g}")
        if name == "scatter" and high > 1:
            raise InputError(f"the scatter is a fraction, so its prior ends at 1, not at {high:g}")
        if wanted.fixed and name == "n0":
            raise InputError("n0 cannot be fixed; give its prior two limits")
        return wanted

    @cached_property
    def chance_of_order(self) -> float:
        """The probability that independent draws have H1 < H2."""
        fractions = (np.arange(4000) + 0.5) / 4000
        thin, thick = self["H1"].quantile(fractions), self["H2"].quantile(fractions)
        return float(np.mean(np.searchsorted(thin, thick) + np.searchsorted(thin, thick, "right")) / 8000)

    def log_density(self, values: Mapping[str, Floats]) -> Floats:
        """The joint prior of the parameters in `values`, which may include fixed ones."""
        total: Numbers = sum(self[name].log_density(x) for name, x in values.items() if not self[name].fixed)
        for side in ("", "N", "S"):
            if self.ordered and f"H2{side}" in values:
                in_order = values[f"H1{side}"] < values[f"H2{side}"]
                total = np.where(in_order, total - np.log(self.chance_of_order), -np.inf)
        return np.asarray(total)


_BEYOND_THE_PAPER = {"alpha": Range(0, 3), "radial_gradient": Range(0, 0), "scatter": Range(0, 1, 0.01)}

PRIOR_SETS = {
    "default": Priors(
        {
            "n0": Range(1e-2, 1e11, 0),
            "H1": Range(0.02, 3, 0),
            "H2": Range(0.02, 3, 0),
            "z_sun": Range(-0.1, 0.1),
            "f": Range(0, 1),
            **_BEYOND_THE_PAPER,
        },
        ordered=True,
    ),
    # Eq. 6 of Dobbie & Warren 2020.
    "dobbie2020": Priors(
        {
            "n0": Range(0, 1e9),
            "H1": Range(0, 2),
            "H2": Range(0, 2),
            "z_sun": Range(0, 0.1),
            "f": Range(0, 1),
            **_BEYOND_THE_PAPER,
        },
        ordered=False,
    ),
}

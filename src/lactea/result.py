"""The plain types in which every analysis states its outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Summary:
    """One posterior. `low` and `high` are its 16th and 84th percentiles, and astropy can parse `unit`."""

    mean: float
    sd: float
    median: float
    low: float
    high: float
    unit: str = ""

    @classmethod
    def of(cls, draws: ArrayLike, unit: str = "", weights: Floats | None = None) -> Self:
        """Summarise draws, equally weighted unless `weights` is given."""
        values = np.ravel(np.asarray(draws, dtype=float))
        mean = np.average(values, weights=weights)
        sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
        low, median, high = np.quantile(values, [0.16, 0.5, 0.84], weights=weights, method="inverted_cdf")
        return cls(float(mean), float(sd), float(median), float(low), float(high), unit)

    @classmethod
    def normal(cls, mean: float, sd: float, unit: str = "") -> Self:
        """A value with a Gaussian error."""
        return cls(mean, sd, mean, mean - 0.9944579 * sd, mean + 0.9944579 * sd, unit)


Cell = str | int | float | Summary | None


@dataclass(frozen=True)
class Table:
    """A table for people: the terminal, the HTML report and LaTeX all show the same one.

    Text is plain, never markup. A Summary is shown as mean and sd, rounded to the sd.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


@dataclass(frozen=True)
class Variable:
    """A stored array of numbers or text, with named dimensions."""

    dims: tuple[str, ...]
    values: NDArray[Any]
    unit: str = ""


@dataclass(frozen=True)
class Source:
    """A data set behind a result.

    `identity` is the same for every copy of the same measurements, so that using them twice can be
    noticed: a built-in table's name, or a hash of the numbers read. `citations` are BibTeX keys.
    """

    name: str
    identity: str
    sha256: str = ""
    citations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    """Everything that an analysis found, and how to find it again.

    Attributes:
        kind: The command that made it, such as "fit" or "reproduce-mcmillan2011".
        values: What `--json` prints: nested dicts and lists of numbers, text and Summary objects.
        arrays: Groups of stored arrays, enough to redraw every figure. ArviZ reads the group
            "posterior", whose dimensions start with ("chain", "draw").
        files: Extra files for the result folder, by name, such as "density.fits".
        notes: Sentences that the reader must see.
        failure: Empty if the run converged; otherwise what went wrong and what to change.
        recipe: The settings that produced it, as plain TOML-compatible values.
        citations: BibTeX keys of the methods used; those of the data are in `sources`.
        versions: Library versions; left empty by analyses and filled in by the public Result.
    """

    kind: str
    title: str
    values: Mapping[str, Any]
    tables: Sequence[Table] = ()
    arrays: Mapping[str, Mapping[str, Variable]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    notes: Sequence[str] = ()
    failure: str = ""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    sources: Sequence[Source] = ()
    citations: Sequence[str] = ()
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def converged(self) -> bool:
        return not self.failure

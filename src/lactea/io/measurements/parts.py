"""Errors that a table gives in parts: statistical and systematic."""

import numpy as np

from lactea.io.tables import KEEP, Column, Rows
from lactea.io.tables.units import conversion
from lactea.result import Floats

_WORDS = ("err", "error", "sigma", "unc", "uncertainty", "e")
_SIDES = {"minus": ("minus", "down", "low", "lo"), "plus": ("plus", "up", "high", "hi")}
_RELATIVE = ("%", "percent", "ppm")
_ROUNDING = 0.75  # a total that was rounded to one figure may fall this far below the sum of its parts


def _spellings(*stems: str) -> list[str]:
    joined = [name for stem in stems for word in _WORDS for name in (f"{stem}_{word}", f"{word}_{stem}")]
    return [*stems, *joined]


# Not declared as errors of the value, which would be refused beside cells such as "8.2 ± 0.1".
def _part(name: str, aliases: list[str], lowest: float = 0) -> Column:
    return Column(name, KEEP, aliases=aliases, required=False, allow_empty=True, within=(lowest, np.inf))


_SYSTEMATIC = _spellings("sys", "syst", "systematic")
PARTS = (
    _part("statistical", _spellings("stat", "statistical")),
    _part("systematic", _SYSTEMATIC),
    *(
        _part(f"systematic_{side}", [f"{stem}_{end}" for stem in _SYSTEMATIC for end in ends], -np.inf)
        for side, ends in _SIDES.items()
    ),
)


def part(rows: Rows, name: str) -> Floats:
    """In the values' unit, and NaN where the table gives none."""
    if name not in rows:
        return np.full(len(rows), np.nan)
    unit = rows.units["value"]
    try:
        return np.abs(rows[name]) * conversion(rows.units[name] or unit, unit)
    except ValueError as error:
        raise rows.error(str(error), column=name) from None


def with_systematic(rows: Rows, minus: Floats, plus: Floats) -> tuple[Floats, Floats, list[str]]:
    """The errors with any systematic part added, unless they already hold it; and a note of which."""
    names = [it.name for it in PARTS[1:] if it.name in rows]
    if not names:
        return minus, plus, []
    both, below, above = (part(rows, it.name) for it in PARTS[1:])
    for name, side, other in (("systematic_minus", below, above), ("systematic_plus", above, below)):
        rows.require(~np.isnan(side) | np.isnan(other), name, "asymmetric errors need both sides")
    below, above = (np.nan_to_num(np.where(np.isnan(side), both, side)) for side in (below, above))
    headings = " and ".join(f"'{rows.matches[name].heading}'" for name in names)
    is_total = np.zeros(len(rows), dtype=bool)
    if "error" in rows and ("statistical" in rows or "tot" in rows.matches["error"].heading.lower()):
        is_total = ~np.isnan(rows["error"])
        least = _ROUNDING * np.hypot(np.nan_to_num(part(rows, "statistical")), np.minimum(below, above))
        rows.require(~(rows["error"] < least), "error", "it seems to be the total, yet is below its parts")
    note = f"The systematic error in {headings} was added to the errors in quadrature"
    if is_total.any():
        total = f"'{rows.matches['error'].heading}' was taken as the total error"
        note = f"{total}, so {headings} was not added" if is_total.all() else f"{note}, except where {total}"
    return np.hypot(minus, below * ~is_total), np.hypot(plus, above * ~is_total), [f"{note}."]


def refuse_relative(rows: Rows) -> None:
    """Beside pure numbers, 2% would be read as 0.02, though it usually means 2% of the value."""
    for name, match in rows.matches.items():
        if name != "value" and match.given_unit in _RELATIVE and rows.units["value"] not in _RELATIVE:
            raise rows.error("relative errors are not read; give them in the values' unit", column=name)

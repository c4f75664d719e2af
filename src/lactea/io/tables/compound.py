"""Quantities that a table spreads over several columns, or packs into one cell."""

import re

import numpy as np

from lactea.io.tables.numbers import PLAIN_SIGNS
from lactea.io.tables.raw import Cells, RawTable
from lactea.io.tables.units import is_unit, split_unit

_SIZE = r"[\d.,]+(?:[eE][+-]?\d+)?"
_PLUS, _MINUS = rf"\^?\{{?\+\s*(?P<plus>{_SIZE})\}}?", rf"_?\{{?-\s*(?P<minus>{_SIZE})\}}?"
_VALUE = rf"(?P<value>[+-]?{_SIZE})"
_WITH_ERRORS = (
    re.compile(rf"{_VALUE}\s*(?:±|\+/?-|\\pm)\s*(?P<plus>(?P<minus>{_SIZE}))"),
    re.compile(rf"{_VALUE}\s*{_PLUS}\s*/?\s*{_MINUS}"),
    re.compile(rf"{_VALUE}\s*{_MINUS}\s*/?\s*{_PLUS}"),
)
_CONCISE = re.compile(r"([+-]?\d+(?:[.,](\d+))?)\((\d+)\)([eE][+-]?\d+)?")  # 6.67430(15)
_WITH_UNIT = re.compile(r"(\s*[+\-−]?\.?\d[\d\s.,eE±+\-−/()]*?(?<=[\d)]))\s+([^\W\d].*?)\s*")
_CDS_ANGLES = {"RA": ("", "RAh", "RAm", "RAs"), "DE": ("DE-", "DEd", "DEm", "DEs")}


def unpack(table: RawTable) -> dict[str, str]:
    """Give each quantity one column of bare numbers. Returns the heading that each new error came from."""
    _join_cds_angles(table)
    _lift_units(table)
    return _split_errors(table)


def _join_cds_angles(table: RawTable) -> None:
    """Add RA and DE columns where CDS gives sign, degrees (or hours), minutes and seconds apart."""
    for heading, (sign, *parts) in _CDS_ANGLES.items():
        if heading in table.cells or not all(part in table.cells for part in parts[:2]):
            continue
        signs = table.cells.get(sign, [""] * len(table))
        rows = zip(signs, *(table.cells[part] for part in parts if part in table.cells), strict=True)
        table.add(heading, [_sexagesimal(*(str(cell).strip() for cell in row)) for row in rows])


def _sexagesimal(sign: str, whole: str, *rest: str) -> str:
    if whole in ("", "nan"):
        return ""
    return sign + ":".join(part.removesuffix(".0") for part in (whole, *rest))


def _lift_units(table: RawTable) -> None:
    """Where every cell ends in the same unit, as "8.2 kpc" does, make it the column's unit."""
    for heading, cells in table.cells.items():
        if not _is_text(cells) or not (first := _WITH_UNIT.fullmatch(next(filter(None, cells), ""))):
            continue
        parts = [_WITH_UNIT.fullmatch(cell) for cell in cells]
        same = all(
            part[2] == first[2] if part else not cell.strip() for part, cell in zip(parts, cells, strict=True)
        )
        stated = table.units[heading] or split_unit(heading)[1] or first[2]
        if same and stated == first[2] and is_unit(stated):
            table.cells[heading] = [part[1] if part else "" for part in parts]
            table.units[heading] = stated


def _split_errors(table: RawTable) -> dict[str, str]:
    """Give the errors in cells such as "8.2 ± 0.1", "8.2 +0.1 -0.2" or "8.20(10)" columns of their own."""
    origins = {}
    for heading, cells in list(table.cells.items()):
        if not _is_text(cells) or not any(_split(cell)[1] for cell in cells[:200]):
            continue
        table.cells[heading], plus, minus = zip(*map(_split, cells), strict=True)
        sides = {"err": plus} if plus == minus else {"err_plus": plus, "err_minus": minus}
        for side, errors in sides.items():
            table.add(f"{split_unit(heading)[0]}_{side}", errors)
            origins[list(table.cells)[-1]] = heading
    return origins


def _is_text(cells: Cells) -> bool:
    return not isinstance(cells, np.ndarray) or (cells.dtype.kind == "U" and cells.ndim == 1)


def _split(cell: str) -> tuple[str, str, str]:
    """The value, and its errors upward and downward."""
    text = cell.translate(PLAIN_SIGNS).replace("$", "").strip()
    for pattern in _WITH_ERRORS:
        if parts := pattern.fullmatch(text):
            return parts["value"], parts["plus"], parts["minus"]
    if parts := _CONCISE.fullmatch(text):
        value, decimals, digits, exponent = parts.groups(default="")
        error = f"{digits}e{int(exponent[1:] or 0) - len(decimals)}"
        return value + exponent, error, error
    return cell, "", ""

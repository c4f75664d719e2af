"""Quantities that a table spreads over several columns, or packs into one."""

import re

import numpy as np

from lactea.io.tables.numbers import PLAIN_SIGNS
from lactea.io.tables.raw import Cells, RawTable
from lactea.io.tables.units import split_unit

_PLUS_MINUS = re.compile(r"\s*(?:±|\+/?-|\\pm)\s*")
_ASYMMETRIC = re.compile(r"(.*?[\d.])\s*\^?\{?\+([\d.,]+(?:[eE][+-]?\d+)?)\}?\s*[_/]?\s*\{?-([\d.,eE+-]+)\}?")
_CDS_ANGLES = {"RA": ("", "RAh", "RAm", "RAs"), "DE": ("DE-", "DEd", "DEm", "DEs")}


def join_cds_angles(table: RawTable) -> None:
    """Add RA and DE columns where CDS gives sign, degrees (or hours), minutes and seconds apart."""
    for heading, (sign, *parts) in _CDS_ANGLES.items():
        if heading in table.cells or not all(part in table.cells for part in parts[:2]):
            continue
        signs = table.cells.get(sign, [""] * len(table))
        rows = zip(signs, *(table.cells[part] for part in parts if part in table.cells), strict=True)
        table.add(heading, [_sexagesimal(*map(str, row)) for row in rows])


def _sexagesimal(sign: str, whole: str, *rest: str) -> str:
    return "" if whole == "nan" else sign.strip() + ":".join([whole.removesuffix(".0"), *rest])


def split_errors(table: RawTable) -> dict[str, str]:
    """Give the errors in cells such as "8.2 ± 0.1" or "8.2 +0.1 -0.2" columns of their own.

    Returns the heading that each new column came from.
    """
    origins = {}
    for heading, cells in list(table.cells.items()):
        if not _has_errors(cells):
            continue
        values, plus, minus = zip(*(_split(str(cell)) for cell in cells), strict=True)
        stem = split_unit(heading)[0]
        errors = (
            {f"{stem}_err": plus} if plus == minus else {f"{stem}_err_plus": plus, f"{stem}_err_minus": minus}
        )
        table.cells[heading] = values
        for name, column in errors.items():
            table.add(name, column)
            origins[list(table.cells)[-1]] = heading
    return origins


def _has_errors(cells: Cells) -> bool:
    if isinstance(cells, np.ndarray) and (cells.dtype.kind != "U" or cells.ndim > 1):
        return False
    text = "".join(cells)
    if not any(mark in text for mark in ("±", "+", "\\pm")):
        return False
    numeric = all(re.match(r"\s*\$?[+\-−]?\.?\d|\s*$", cell) for cell in cells)
    return numeric and any(_split(cell)[1] for cell in cells)


def _split(cell: str) -> tuple[str, str, str]:
    text = cell.translate(PLAIN_SIGNS).strip(" $")
    if len(parts := _PLUS_MINUS.split(text, maxsplit=1)) == 2:
        return parts[0], parts[1], parts[1]
    if both := _ASYMMETRIC.fullmatch(text):
        return both[1], both[2], both[3]
    return cell, "", ""

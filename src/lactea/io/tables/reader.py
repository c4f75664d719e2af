"""`read_table`: choose a table's columns and rows, convert them, and check them."""

import hashlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lactea.errors import InputError, suggest
from lactea.io import builtin
from lactea.io.files import read_bytes
from lactea.io.tables import compound, formats
from lactea.io.tables.columns import TEXT, Column, Match, find_heading, match_columns
from lactea.io.tables.numbers import CellError, Sexagesimal, decimal_mark, is_numeric, to_numbers
from lactea.io.tables.raw import MAX_BYTES, Cells, RawTable
from lactea.io.tables.units import conversion
from lactea.progress import log
from lactea.result import Floats, Source

TableSource = str | os.PathLike[str] | Mapping[str, Any] | Any
"""A path, a built-in table's name, an astropy table, a DataFrame, or a dict of arrays or quantities."""

_SUMMARY = re.compile(r"(grand |weighted )?(totals?|sum|mean|average|median):?", re.IGNORECASE)
_FLAGS = {"true": "1", "false": "0"}
_DEGREES_ALLOWED = {"ra": (-180, 360), "longitude": (-360, 360), "any": (-360, 360), "latitude": (-90, 90)}


@dataclass(frozen=True)
class Rows:
    """The columns that were read, by their Column names: float64 arrays, or arrays of text.

    `source.identity` is a hash of the numbers read, so it ignores the format, units and row order.
    """

    columns: Mapping[str, NDArray[Any]]
    matches: Mapping[str, Match]
    source: Source
    positions: NDArray[np.intp]
    """Each row's index in the whole table."""
    lines: Sequence[int] = ()
    first_row: int = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self.positions)

    def get(self, name: str) -> NDArray[Any] | None:
        """An optional column, or None if the table lacks it."""
        return self.columns.get(name)

    @property
    def units(self) -> dict[str, str]:
        """The unit of each numeric column, as text that astropy parses."""
        return {name: match.unit for name, match in self.matches.items() if match.unit != TEXT}

    def select(self, keep: ArrayLike) -> Self:
        """The rows picked by a mask or by indices. Errors still name their places in the file."""
        index = np.asarray(keep)
        columns = {name: values[index] for name, values in self.columns.items()}
        return replace(self, columns=columns, positions=self.positions[index])

    def error(self, message: str, *, row: int | None = None, column: str | None = None) -> InputError:
        """An error to raise, naming the file and, if given, the row (an index here) and column."""
        place = [self.source.name]
        if row is not None:
            position = self.positions[row]
            line = f" (line {self.lines[position]})" if self.lines else ""
            place.append(f"row {self.first_row + position + 1}{line}")
        if column is not None:
            place.append(f"column '{self.matches[column].heading if column in self.matches else column}'")
        return InputError(f"{', '.join(place)}: {message}")

    def require(self, holds: ArrayLike, column: str | None, message: str) -> None:
        """Raise an error with this message at the first row where `holds` is False."""
        if (failing := np.flatnonzero(np.logical_not(holds))).size:
            others = f" (and in {failing.size - 1} more rows)" if failing.size > 1 else ""
            raise self.error(message + others, row=int(failing[0]), column=column)


def read_table(
    source: TableSource,
    columns: Sequence[Column],
    *,
    mapping: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    base: Path | None = None,
) -> Rows:
    """Read and check the wanted columns of a table, and log which were chosen.

    Args:
        source: See `TableSource`. A built-in name wins over a file of that name; write "./name" for the file.
        columns: The wanted columns.
        mapping: The user's choices, from a Column's name to "heading" or "heading:unit".
        where: Keep only rows whose cell under each heading is this value, or one in this list.
            The other rows are not checked.
        base: The folder that a relative path starts from, such as a recipe's.
    """
    raw, origin = open_table(source, base)
    if not len(raw):
        raise InputError(f"{raw.label}: the table has no rows")
    packed = compound.unpack(raw)
    matches = match_columns(raw.units, columns, mapping, label=raw.label)
    rows = Rows({}, matches, origin, _selected(raw, where or {}), raw.lines)
    _check_one_error_each(rows, columns, packed)
    _check_no_summary_row(raw, rows)
    arrays = _read_columns(raw, columns, rows)
    return replace(rows, columns=arrays, source=replace(origin, identity=_identity(columns, arrays)))


def read_batch(raw: RawTable, columns: Sequence[Column], matches: Mapping[str, Match]) -> dict[str, Floats]:
    """Convert and check one batch of a streamed table, whose columns were matched once for all."""
    rows = Rows({}, matches, Source(raw.label, ""), np.arange(len(raw)), raw.lines, raw.first_row)
    return _read_columns(raw, columns, rows)


def open_table(source: TableSource, base: Path | None) -> tuple[RawTable, Source]:
    """All of a table's cells, unconverted, and its Source without an identity."""
    if not isinstance(source, str | os.PathLike):
        return formats.from_memory(source, "table"), Source("table", "")
    names = builtin.tables()
    if isinstance(source, str) and source in names:
        path, label, citations = names[source].path, source, names[source].citations
    else:
        path = (base or Path()) / Path(source).expanduser()
        label, citations = str(path), ()
    data = read_bytes(path, limit=MAX_BYTES, built_in=names)
    return formats.from_file(path, data, label), Source(
        label, "", hashlib.sha256(data).hexdigest(), citations
    )


def _selected(raw: RawTable, where: Mapping[str, Any]) -> NDArray[np.intp]:
    keep = np.ones(len(raw), dtype=bool)
    for name, value in where.items():
        heading = find_heading([name], list(raw.cells), raw.label)
        if heading is None:
            raise InputError(f"{raw.label}: no column '{name}' to select rows by; {suggest(name, raw.cells)}")
        accepted = {_comparable(each) for each in (value if isinstance(value, list | tuple) else [value])}
        keep &= [_comparable(cell) in accepted for cell in raw.cells[heading]]
        if not keep.any():
            raise InputError(f"{raw.label}: no row is left with {name} = {value}")
    if where:
        log.info("%s: %d of %d rows selected", raw.label, keep.sum(), len(raw))
    return np.flatnonzero(keep)


def _comparable(cell: Any) -> float | str:
    """A cell in a form where 1, 1.0, "1" and "TRUE" are equal."""
    text = str(cell).strip().casefold()
    try:
        return float(_FLAGS.get(text, text))
    except ValueError:
        return text


def _check_one_error_each(rows: Rows, columns: Sequence[Column], packed: Mapping[str, str]) -> None:
    for column in columns:
        if not (column.error_of and {column.name, column.error_of} <= rows.matches.keys()):
            continue
        value, error = rows.matches[column.error_of].heading, rows.matches[column.name].heading
        if value in packed.values() and error not in packed:
            raise rows.error(
                f"its cells hold errors, and so does '{error}'; keep one", column=column.error_of
            )


def _check_no_summary_row(raw: RawTable, rows: Rows) -> None:
    """A total or mean under a typed table would count as one more measurement."""
    labels = next(iter(raw.cells.values()))
    for row in range(max(1, len(rows) - 3), len(rows) if raw.lines else 0):
        label = labels[rows.positions[row]]
        if _SUMMARY.fullmatch(label.strip()) and sum(other == label for other in labels) == 1:
            raise rows.error(f"'{label}' looks like a summary of the others; delete or rename it", row=row)


def _read_columns(raw: RawTable, columns: Sequence[Column], rows: Rows) -> dict[str, NDArray[Any]]:
    found = [column for column in columns if column.name in rows.matches]
    numeric = [raw.cells[rows.matches[column.name].heading] for column in found if column.unit != TEXT]
    mark = decimal_mark(cells for cells in numeric if getattr(cells, "ndim", 1) == 1)
    return {column.name: _read_column(raw, column, rows, mark) for column in found}


def _read_column(raw: RawTable, column: Column, rows: Rows, mark: str) -> NDArray[Any]:
    match = rows.matches[column.name]
    cells = raw.cells[match.heading]
    if isinstance(cells, np.ndarray) and cells.ndim > 1:
        raise rows.error("each cell holds an array", column=column.name)
    if len(rows) < len(raw):
        cells = cells[rows.positions] if isinstance(cells, np.ndarray) else [cells[i] for i in rows.positions]
    if column.unit == TEXT:
        text = _as_text(cells)
        rows.require(column.allow_empty | (text != ""), column.name, "the cell is empty")
        return text
    if column.flag and not is_numeric(cells):
        cells = [_FLAGS.get(cell.strip().casefold(), cell) for cell in cells]
    sexagesimal: Sexagesimal = None
    if column.angle and match.given_unit == "deg":
        sexagesimal = "hours" if column.angle == "ra" else "degrees"
    try:
        values = to_numbers(cells, sexagesimal=sexagesimal, mark=mark)
    except CellError as error:
        raise rows.error(str(error), row=error.row, column=column.name) from None
    return _checked(values, column, match, rows)


def _as_text(cells: Cells) -> NDArray[np.str_]:
    """Labels, with field 12 named alike whether it was stored as 12 or 12.0."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
        cells = ["" if math.isnan(cell) else str(cell) for cell in cells]
    return np.array([re.sub(r"^(\d+)\.0$", r"\1", str(cell).strip()) for cell in cells], dtype=str)


def _checked(values: Floats, column: Column, match: Match, rows: Rows) -> Floats:
    name = column.name
    rows.require(column.allow_empty | ~np.isnan(values), name, "the cell is empty")
    with np.errstate(over="ignore"):
        converted = values * match.factor
    rows.require(column.allow_infinite | ~np.isinf(converted), name, "the number is infinite")
    if column.side == "minus":
        converted = np.abs(converted)  # often written with its sign
    if column.positive:
        rows.require(~(converted <= 0), name, "must be above zero")
    low, high = column.within
    bounds = f"at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
    rows.require(~((converted < low) | (converted > high)), name, f"must be {bounds} {match.unit}".strip())
    if column.angle:
        degree = conversion("deg", match.unit)
        low, high = _DEGREES_ALLOWED[column.angle]
        outside = np.abs(converted / degree - (low + high) / 2) > (high - low) / 2 + 1e-9
        rows.require(~outside, name, f"must be from {low} to {high} degrees")
        if column.angle == "longitude":
            converted -= 360 * degree * np.ceil(converted / degree / 360 - 0.5 - 1e-12)
    return converted


def _identity(columns: Sequence[Column], arrays: Mapping[str, NDArray[Any]]) -> str:
    """A hash of the measurements. Angles count only if there is nothing else, as copies round them."""
    numeric = [column for column in columns if column.unit != TEXT and column.name in arrays]
    digests = []
    for column in [column for column in numeric if not column.angle] or numeric:
        mantissa, exponent = np.frexp(np.sort(np.nan_to_num(arrays[column.name])) * math.e + 0.0)
        digests.append(
            hashlib.sha256(mantissa.astype("<f4").tobytes() + exponent.astype("<i4").tobytes()).digest()
        )
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]

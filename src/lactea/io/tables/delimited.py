"""The layout of a text table: its separator, its headings and units, and where its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from lactea.errors import InputError
from lactea.io.tables.raw import RawTable, check_row_count
from lactea.io.tables.units import parse_unit

# In order of preference: a decimal comma or a space can occur inside the cells of any earlier one.
_SEPARATORS = ("\t", ";", "|", "&", ",", " ")
_SAMPLE_LINES = 200
_NUMERIC = re.compile(r"[+\-−–]?\s*[.,]?\d[\d\s.,:eE+\-−–±/()]*")
_RULE = re.compile(r"[-=+|:\s,;]*")


@dataclass(frozen=True)
class Layout:
    """How to read the rows, which begin after the first `skip` lines. No `headings` means none were found."""

    separator: str
    headings: Sequence[str]
    units: Sequence[str]
    skip: int


def read_delimited(
    lines: Sequence[str], label: str, layout: Layout | None = None, after: int = 0
) -> RawTable:
    """Read a text table from its lines, which keep their line ends.

    For a block of a larger file, give the file's `layout` and the number of lines that it comes `after`.
    """
    check_row_count(len(lines), label)
    try:
        layout = layout or find_layout(lines)
        numbered = [(after + n, cells) for n, cells in _rows(lines, layout.separator, layout.skip)]
    except csv.Error as error:
        raise InputError(f"{label}: not a readable table ({error}); is a quotation mark left open?") from None
    width = len(layout.headings) or (len(numbered[0][1]) if numbered else 0)
    rows = [
        cells if len(cells) == width else _fit(cells, width, f"{label}, line {n}") for n, cells in numbered
    ]
    table = RawTable(label, lines=[number for number, _ in numbered])
    headings, units = dict(enumerate(layout.headings)), dict(enumerate(layout.units))
    for index, cells in enumerate(zip(*rows, strict=True)):
        table.add(headings.get(index) or f"col{index + 1}", cells, units.get(index) or None)
    return table


def find_layout(lines: Sequence[str]) -> Layout:
    """The layout that gives most of the first rows one width, preferring one that finds headings."""
    sample, content = [], 0
    for line in lines:
        sample.append(line)
        content += not _is_comment(line)
        if content == _SAMPLE_LINES:
            break
    layouts = [layout for separator in _SEPARATORS if (layout := _layout(sample, separator))]
    return next((layout for layout in layouts if layout.headings), layouts[0] if layouts else _single(sample))


def _layout(lines: Sequence[str], separator: str) -> Layout | None:
    rows = [(number, [cell.strip() for cell in cells]) for number, cells in _rows(lines, separator)]
    widths = [len(cells) for _, cells in rows if _has_number(cells)] or [len(cells) for _, cells in rows]
    if not widths or 2 * sum(width > 1 for width in widths) < len(widths):
        return None
    width = Counter(width for width in widths if width > 1).most_common(1)[0][0]
    first = next((i for i, (_, cells) in enumerate(rows) if len(cells) > 1 and _has_number(cells)), 0)
    if headings := _commented_headings(lines[: rows[first][0] - 1], separator, width, rows[:first]):
        return Layout(separator, headings, (), rows[first][0] - 1)
    for index, (number, cells) in enumerate(rows):
        if not _could_head(cells, width):
            continue
        following = rows[index + 1][1] if index + 1 < len(rows) else None
        if following and _are_units(following):
            return Layout(separator, _joined(cells, separator), _bare_units(following), rows[index + 1][0])
        if not (following and index + 1 < first and _could_head(following, width)):  # else this is a title
            return Layout(separator, _joined(cells, separator), (), number)
    return Layout(separator, (), (), rows[first][0] - 1)


def _single(lines: Sequence[str]) -> Layout:
    """A table of one column."""
    number, cells = next(_rows(lines, "\t"), (0, [""]))
    return Layout("\t", (), (), 0) if _has_number(cells) else Layout("\t", [cells[0].strip()], (), number)


def _rows(lines: Sequence[str], separator: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number, without comments, empty rows and ruled lines."""
    body: Iterable[str] = ("" if _is_comment(line) else line for line in lines[skip:])
    if separator == " ":
        body = (line.replace("\t", " ").partition(" #")[0].strip() for line in body)
    elif separator in "|&":
        body = (line.strip().removesuffix("\\\\").strip("|") for line in body)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if not _RULE.fullmatch("".join(cells)):
            yield skip + reader.line_num, cells


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "\\"))


def _fit(cells: list[str], width: int, place: str) -> list[str]:
    if len(cells) > width and not "".join(cells[width:]).strip():
        return cells[:width]
    cause = "quote any cell that holds the separator" if len(cells) > width else "is one missing?"
    raise InputError(f"{place}: {len(cells)} cells where the table has {width} columns; {cause}")


def _has_number(cells: Sequence[str]) -> bool:
    return any(_NUMERIC.fullmatch(cell) for cell in cells)


def _could_head(cells: Sequence[str], width: int) -> bool:
    named = sum(map(bool, cells))
    return (
        not _has_number(cells)
        and named >= 2
        and 2 * named > min(width, len(cells))
        and 2 * len(cells) > width
    )


def _joined(cells: Sequence[str], separator: str) -> list[str]:
    """Headings, with a bracketed unit rejoined to its name where spaces separate the columns."""
    headings: list[str] = []
    for cell in cells:
        unclosed = bool(headings) and headings[-1].count("[") + headings[-1].count("(") > (
            headings[-1].count("]") + headings[-1].count(")")
        )
        if separator == " " and headings and (unclosed or cell.startswith(("[", "("))):
            headings[-1] += f" {cell}"
        else:
            headings.append(cell)
    return headings


def _commented_headings(
    lines: Sequence[str], separator: str, width: int, uncommented: Sequence[tuple[int, list[str]]]
) -> list[str]:
    """Headings from the last comment above the rows that has the right number of them."""
    if any(_could_head(cells, width) for _, cells in uncommented):
        return []
    for line in reversed([line.strip().lstrip("#").strip() for line in lines if _is_comment(line)]):
        if "\\colhead" in line:
            headings = [_without_latex(cell) for cell in line.split("&")]
        else:
            headings = _joined([c.strip() for _, cells in _rows([line], separator) for c in cells], separator)
        if len(headings) == width and not _has_number(headings) and not _are_units(headings):
            return headings
    return []


def _without_latex(cell: str) -> str:
    return re.sub(r"\\[a-zA-Z]+|[${}\\]", "", cell.replace("\\kms", "km/s")).strip()


def _bare_units(cells: Sequence[str]) -> list[str]:
    units = [cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()") else cell for cell in cells]
    return ["" if unit in ("h:m:s", "d:m:s") else unit.strip("-") for unit in units]


def _are_units(cells: Sequence[str]) -> bool:
    """Whether this is a row of units, as VizieR and many people put under the headings."""
    if _has_number([cell for cell in cells if not re.match(r"10[-+]\d", cell)]) or any(
        "_" in c for c in cells
    ):
        return False
    units = [unit for unit in _bare_units(cells) if unit]
    if all(len(unit) == 1 for unit in units) and len(set(units)) == len(cells):
        return False  # l and b, or R and z, are headings
    return 2 * sum(map(_is_unit, units)) > len(units)


def _is_unit(text: str) -> bool:
    try:
        parse_unit(text)
    except ValueError:
        return False
    return True

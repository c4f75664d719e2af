"""The layout of a text table: its separator, its headings and units, and where its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from lactea.io.tables.lines import ALIGNED, fits, has_number, is_comment, split_rows
from lactea.io.tables.numbers import EMPTY
from lactea.io.tables.units import is_unit

# In order of preference: a decimal comma or a space can occur inside the cells of any earlier one.
_SEPARATORS = ("\t", ";", "|", "&", ",", " ", ALIGNED)
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Layout:
    """How to read the rows, which begin after the first `skip` lines. No `headings` means none were found."""

    separator: str
    headings: Sequence[str]
    units: Sequence[str]
    skip: int


def find_layout(lines: Sequence[str]) -> Layout:
    """The earliest layout that finds numbers, and headings, and headings that fit all the first rows."""
    sample, rows = [], 0
    for line in lines:
        sample.append(line)
        rows += not is_comment(line)
        if rows == _SAMPLE_ROWS:
            break
    best, best_merit = _one_column(sample), (False, False, False)
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            if (layout := _layout(sample, separator)) and (merit := _merit(layout, sample)) > best_merit:
                best, best_merit = layout, merit
        if all(best_merit):
            break
    return best


def _merit(layout: Layout, lines: Sequence[str]) -> tuple[bool, bool, bool]:
    rows = [cells for _, cells in split_rows(lines, layout.separator, layout.skip)]
    all_fit = all(fits(cells, len(layout.headings)) for cells in rows)
    return any(map(has_number, rows)), bool(layout.headings), all_fit


def _layout(lines: Sequence[str], separator: str) -> Layout | None:
    rows = [(number, [cell.strip() for cell in cells]) for number, cells in split_rows(lines, separator)]
    widths = [len(cells) for _, cells in rows if has_number(cells)] or [len(cells) for _, cells in rows]
    if not widths or 2 * sum(width > 1 for width in widths) < len(widths):
        return None
    width = Counter(width for width in widths if width > 1).most_common(1)[0][0]
    first = next((i for i, (_, cells) in enumerate(rows) if len(cells) > 1 and has_number(cells)), 0)
    preamble = lines[: rows[first][0] - 1]
    if not any(_could_head(cells, width) for _, cells in rows[: first + 1]) and (
        commented := _commented_layout(preamble, separator, rows[first][1])
    ):
        return commented
    for index, (number, cells) in enumerate(rows):
        if not _could_head(cells, width):
            continue
        next_number, following = rows[index + 1] if index + 1 < len(rows) else (0, [])
        if _are_units(following):
            return Layout(separator, _joined(cells, separator), _bare_units(following), next_number)
        is_title = index + 1 < first and _could_head(following, width)
        if not is_title:
            return Layout(separator, _joined(cells, separator), (), number)
    # Without headings, only a leading line of plain words is taken for a title.
    return Layout(
        separator, (), (), len(preamble) if all(len(row) != width for _, row in rows[:first]) else 0
    )


def _one_column(lines: Sequence[str]) -> Layout:
    number, cells = next(split_rows(lines, "\t"), (0, [""]))
    return Layout("\t", (), (), 0) if has_number(cells) else Layout("\t", [cells[0].strip()], (), number)


def _could_head(cells: Sequence[str], width: int) -> bool:
    names = [cell for cell in cells if cell.lower() not in EMPTY]
    enough = 2 * len(names) > min(width, len(cells)) and 2 * len(cells) > width
    return len(names) >= 2 and enough and not has_number([name.split()[0] for name in names])


def _joined(cells: Sequence[str], separator: str) -> list[str]:
    """Headings, with a bracketed unit rejoined to its name where spaces separate the columns."""
    headings: list[str] = []
    for cell in cells:
        if separator == " " and headings and (cell.startswith(("[", "(")) or _is_unclosed(headings[-1])):
            headings[-1] += f" {cell}"
        else:
            headings.append(cell)
    while headings and not headings[-1]:
        headings.pop()
    return headings


def _is_unclosed(text: str) -> bool:
    return text.count("[") + text.count("(") > text.count("]") + text.count(")")


def _commented_layout(preamble: Sequence[str], separator: str, row: Sequence[str]) -> Layout | None:
    """Headings from the last comment above the rows that has one for each cell of the first `row`."""
    units: Sequence[str] = ()
    lone = None  # "# l b mag" looks like units, but with no line above it holds the headings
    for line in reversed([line.strip().lstrip("#").strip() for line in preamble if is_comment(line)]):
        if "\\colhead" in line:
            cells = [_without_latex(cell) for cell in line.split("&")]
        else:
            cells = [cell.strip() for _, parts in split_rows([line], separator) for cell in parts]
        if len(cells) == len(row) and _are_units(cells):
            units = _bare_units(cells)
            lone = Layout(separator, cells, (), len(preamble))
        elif (
            (headings := _joined(cells, separator)) and fits(row, len(headings)) and not has_number(headings)
        ):
            return Layout(separator, headings, units, len(preamble))
    return lone


def _without_latex(cell: str) -> str:
    return re.sub(r"\\[a-zA-Z]+|[${}\\]", "", cell.replace("\\kms", "km/s")).strip()


def _bare_units(cells: Sequence[str]) -> list[str]:
    units = [cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()") else cell for cell in cells]
    return ["" if unit in ("h:m:s", "d:m:s") else unit.strip("-") for unit in units]


def _are_units(cells: Sequence[str]) -> bool:
    """Whether this is a row of units, as VizieR and many people put under the headings."""
    units = [unit for unit in _bare_units(cells) if unit]
    if has_number([unit for unit in units if not re.fullmatch(r"10[-+]\d+( .*)?", unit)]):
        return False
    if all(len(unit) == 1 for unit in units) and len(set(units)) == len(cells):
        return False  # l and b, or R and z, are headings, though astropy knows each as a unit
    candidates = [unit for unit in units if "_" not in unit or unit.lower() == "m_sun"]
    return 2 * len(candidates) > len(units) and 2 * sum(map(is_unit, candidates)) > len(units)

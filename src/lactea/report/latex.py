"""A result's tables as LaTeX that needs no package."""

import re
import unicodedata

from lactea.report.cells import abridged, as_text, is_numeric, printable
from lactea.result import Cell, Record, Table

_MOST_ROWS = 80
_SYMBOLS = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"${char}$" for char in "<>|"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "°": r"$^\circ$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "→": r"$\to$",
    "∞": r"$\infty$",
    "☉": r"$_\odot$",
    "⊙": r"$_\odot$",
    "∝": r"$\propto$",
    "√": r"$\surd$",
    "′": "$'$",
    "″": "$''$",
    "…": r"\dots{}",
}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_OWN_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"}


def tables(record: Record) -> str:
    """One `table` environment for each of the record's tables."""
    warning = f"Not converged: {record.failure}" if record.failure else ""
    return "\n".join(_table(abridged(table, _MOST_ROWS), warning) for table in record.tables)


def escape(text: str) -> str:
    """Text that LaTeX prints as it stands."""
    return "".join(map(_character, unicodedata.normalize("NFC", printable(text))))


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    if greek := _GREEK.fullmatch(unicodedata.name(char, "")):
        name = greek[2].replace("LAMDA", "LAMBDA").capitalize()
        if greek[1] == "SMALL" and name != "Omicron":
            return f"$\\{name.lower()}$"
        return f"$\\{name}$" if name in _OWN_CAPITALS else char
    if script := re.fullmatch(r"<(super|sub)> (\w+)", unicodedata.decomposition(char)):
        inner = _character(chr(int(script[2], 16)))
        return f"\\text{script[1]}script{{{inner}}}"
    is_symbol = char > "ÿ" and unicodedata.category(char).startswith("S")
    return f"(U+{ord(char):04X})" if is_symbol else char  # an unknown symbol would stop pdflatex


def _cell(cell: Cell) -> str:
    text = as_text(cell)
    if isinstance(cell, str) or not re.search(r"\d", text):
        return escape(text)
    return "$" + re.sub(r"e(-?\d+)$", r" \\times 10^{\1}", text.replace("±", r"\pm")) + "$"


def _table(table: Table, warning: str) -> str:
    alignment = "".join("r" if is_numeric(table, i) else "l" for i in range(len(table.columns)))
    heading, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.columns, *table.rows))
    caption = " ".join(filter(None, [table.title.rstrip(".") + ".", table.note, warning]))
    is_wide = len(table.columns) > 5
    environment = "table*" if is_wide else "table"
    lines = [
        rf"\begin{{{environment}}}",
        r"\centering" + (r"\scriptsize\setlength{\tabcolsep}{3pt}" if is_wide else ""),
        rf"\caption{{{escape(caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\hline", heading, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"

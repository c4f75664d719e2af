"""The one table reader: files, built-in names and astropy tables become plain arrays in the wanted units.

    rows = read_table(
        "curve.csv",
        [
            Column("R", "kpc", positive=True),
            Column("v_c", "km/s", aliases=("vc", "vcirc")),
            Column("v_c_err", error_of="v_c", positive=True),
            Column("source", TEXT, required=False),
        ],
        mapping={"R": "radius:pc"},
    )
    rows["R"], rows.units["R"], "source" in rows, len(rows), rows.source
    rows.require(rows["v_c"] < 1000, "v_c", "is too fast")

A reader that streams can use `match_columns` and `read_batch` on their own.
"""

from lactea.io.tables.columns import KEEP, TEXT, Column, Match, match_columns
from lactea.io.tables.reader import Rows, TableSource, read_table

__all__ = [
    "KEEP",
    "TEXT",
    "Column",
    "Match",
    "Rows",
    "TableSource",
    "match_columns",
    "read_table",
]

"""What every source of batches offers, and the source for tables that are already in memory."""

import gzip
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from lactea.io.tables import compound
from lactea.io.tables.raw import RawTable

BATCH_ROWS = 2**16
"""Few enough for a batch's arrays to stay in the processor's cache."""

BATCH_BYTES = 2**23


class Stream(ABC):
    """An open table. `units` has every heading, with the unit in its metadata or None."""

    label: str
    units: dict[str, str | None]

    @abstractmethod
    def batches(self, headings: Collection[str], part: int, parts: int) -> Iterator[RawTable]:
        """Some columns of one of `parts` shares of the rows. Together the shares hold each row once."""


class WholeTable(Stream):
    def __init__(self, table: RawTable) -> None:
        compound.join_cds_angles(table)
        compound.split_errors(table)
        self.label, self.units, self._table = table.label, table.units, table

    def batches(self, headings: Collection[str], part: int, parts: int) -> Iterator[RawTable]:
        if part == 0 and len(self._table):
            yield self._table


def share(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if is_gzipped(path) else path.open("rb")

"""Compressed files, told apart by their first bytes."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

SUFFIXES = (".gz", ".bz2", ".xz")
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
"""What reading a damaged one raises."""

_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


def opener(head: bytes) -> Callable[[Any], IO[bytes]] | None:
    """What unpacks a file that starts with these bytes, if it is compressed."""
    return next((unpack for start, unpack in _OPENERS.items() if re.match(start, head)), None)


def open_unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        unpack = opener(file.read(10))
    return unpack(path) if unpack else path.open("rb")


def unpacked_name(path: Path) -> str:
    return path.stem if path.suffix.lower() in SUFFIXES else path.name

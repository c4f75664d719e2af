"""Spread work that releases the interpreter's lock, as compiled code does, over this process's cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def across_cores(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    return list(_pool(os.getpid()).map(function, items))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(cores())

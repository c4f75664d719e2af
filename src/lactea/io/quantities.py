"""Options that carry a unit."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lactea.errors import InputError
from lactea.io.tables.numbers import PLAIN_SIGNS
from lactea.io.tables.units import conversion

Amount = float | str | Any
"""A number in the option's own unit, text such as "95 pc", or an astropy quantity."""

_NUMBER_AND_UNIT = re.compile(r"\s*([+-]?(?:inf|[\d.]+(?:[eE][+-]?\d+)?))\s*(.*?)\s*")


def in_unit(amount: Amount, unit: str, name: str) -> float:
    """The amount as a number of `unit`. `name` is the option's, for messages."""
    try:
        if isinstance(amount, str):
            parts = _NUMBER_AND_UNIT.fullmatch(amount.translate(PLAIN_SIGNS))
            value = float(parts[1]) * conversion(parts[2] or unit, unit) if parts else math.nan
        else:
            value = float(amount.to_value(unit) if hasattr(amount, "to_value") else amount)
    except (ValueError, TypeError):
        value = math.nan
    if math.isnan(value):
        raise InputError(f"{name} should be a number in {unit}, or carry a unit of that kind, not '{amount}'")
    return value


def several_in_unit(amounts: Sequence[Amount], size: int, unit: str, name: str) -> list[float]:
    if isinstance(amounts, str) or not np.iterable(amounts) or len(amounts) != size:
        raise InputError(f"{name} takes {size} numbers, not {amounts!r}")
    return [in_unit(amount, unit, name) for amount in amounts]

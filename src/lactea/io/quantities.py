"""Options that carry a unit."""

import math
import re
from collections.abc import Mapping, Sequence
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


def missing_unit(amounts: Mapping[str, Amount | None], unit: str) -> tuple[str, str] | None:
    """The name of a bare number that stands beside one in another unit, and what to tell the user.

    Beside "300 pc", a bare 50 could be meant in pc or in kpc. The amounts must be known to convert.
    """
    stated = {name: _stated_unit(it) for name, it in amounts.items() if hasattr(it, "unit") or it}
    other = next((it for it in stated.values() if it and conversion(it, unit) != 1), None)
    if other and (bare := next((name for name, it in stated.items() if not it), None)):
        return bare, f'needs its unit too, as in "{amounts[bare]} {other}" or "{amounts[bare]} {unit}"'
    return None


def _stated_unit(amount: Amount) -> str:
    if isinstance(amount, str) and (parts := _NUMBER_AND_UNIT.fullmatch(amount.translate(PLAIN_SIGNS))):
        return parts[2]
    return str(getattr(amount, "unit", ""))


def several_in_unit(amounts: Sequence[Amount], size: int, unit: str, name: str) -> list[float]:
    if isinstance(amounts, str) or not np.iterable(amounts) or len(amounts) != size:
        raise InputError(f"{name} takes {size} numbers, not {amounts!r}")
    return [in_unit(amount, unit, name) for amount in amounts]

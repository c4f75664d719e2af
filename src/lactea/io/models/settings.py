"""A recipe's settings as numbers or free parameters, with their units converted and ranges checked."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from lactea.errors import InputError
from lactea.galaxy.component import Parameter
from lactea.inference.priors import Prior
from lactea.io.models.schema import FreeNumber, Number, Setting
from lactea.io.quantities import missing_unit
from lactea.io.recipes import RecipeFile
from lactea.io.tables.units import conversion
from lactea.mass.parameters import Free

_NEEDED = {
    "uniform": ("low", "high"),
    "log-uniform": ("low", "high"),
    "normal": ("mean", "sd"),
    "log-normal": ("median", "sd"),
}

# By key or by unit: bare numbers between these limits were surely meant in the unit that papers print.
_SLIPS = {
    "sun.height": (2, math.inf, " pc"),
    **dict.fromkeys(("height", "scale_height"), (20, math.inf, " pc")),
    **dict.fromkeys(
        ("sun.radius", "sun_radius", "scale_length", "correlation_length"), (100, math.inf, " pc")
    ),
    **dict.fromkeys(("min_radius", "max_radius"), (1000, math.inf, " pc")),
    "Msun/kpc2": (0, 1e4, " Msun/pc2"),
    "Msun/kpc3": (0, 500, " Msun/pc3"),
    "Msun": (0, 1e4, "e9 Msun"),
}


@dataclass(frozen=True)
class Place:
    """A table in a recipe, such as `components.thin`."""

    file: RecipeFile
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def error(self, key: str, message: str) -> InputError:
        return self.file.error(f"{self.path}.{key}".rstrip("."), message)

    def number(self, key: str, given: Number, unit: str, *, positive: bool = False) -> float:
        value = self._convert(key, given, unit) if isinstance(given, str) else given
        if positive and value <= 0:
            raise self.error(key, f"must be above zero, not {given}")
        return value

    def refuse_slip(self, key: str, given: Setting, value: float, unit: str) -> None:
        numbers = dict(given).values() if isinstance(given, FreeNumber) else [given]
        low, high, likely = (
            _SLIPS.get(f"{self.path}.{key}") or _SLIPS.get(key) or _SLIPS.get(unit) or (0, 0, "")
        )
        if low < abs(value) < high and not any(isinstance(it, str) and it not in _NEEDED for it in numbers):
            advice = f'state the unit, as in "{value:g}{likely}" or "{value:g} {unit}"'
            raise self.error(key, f"a bare number is in {unit}, so {value:g} looks like a slip; {advice}")

    def refuse_mixed_units(self, key: str, given: Mapping[str, Number | None], unit: str) -> None:
        if fault := missing_unit(given, unit):
            raise self.error(f"{key}.{fault[0]}".lstrip("."), fault[1])

    def setting(self, key: str, given: Setting, declared: Parameter) -> float | Free:
        """In lactea's own units, where angles are radians although recipes give degrees."""
        factor = math.pi / 180 if declared.unit == "rad" else 1.0
        unit = "deg" if declared.unit == "rad" else declared.unit
        lower, upper = declared.lower / factor, declared.upper / factor
        if isinstance(given, FreeNumber):
            prior, typical = self._prior(key, given, unit, lower, upper)
            value = typical if given.value is None else self.number(f"{key}.value", given.value, unit)
            numbers = {name: it for name, it in given if name != "prior"}
            self.refuse_mixed_units(key, numbers | ({"sd": None} if prior.logarithmic else {}), unit)
            if not prior.low <= value <= prior.high:
                allowed = f"{prior.low:g} to {prior.high:g} {unit}".strip()
                raise self.error(key, f"the start, {value:g}, is outside its prior ({allowed})")
            self.refuse_slip(key, given, value, unit)
            rank = int(declared.amplitude or key == "density") if self.path.startswith("components.") else 2
            return Free(f"{self.name}.{key}", unit, value, prior, factor, rank)
        value = self.number(key, given, unit)
        on_bound_allowed = value == declared.default or (declared.amplitude and value == 0)
        if not (lower < value < upper or on_bound_allowed):
            raise self.error(key, f"must be {_range(lower, upper)}, not {given}")
        self.refuse_slip(key, given, value, unit)
        return value * factor

    def _prior(
        self, key: str, given: FreeNumber, unit: str, lower: float, upper: float
    ) -> tuple[Prior, float]:
        """The prior, and a typical value under it."""
        logarithmic, needed = given.prior.startswith("log"), _NEEDED[given.prior]
        numbers = {}
        for name in ("low", "high", "mean", "median", "sd"):
            if (number := getattr(given, name)) is None:
                if name in needed:
                    raise self.error(key, f"a {given.prior} prior needs '{name}'")
            elif name not in (*needed, "low", "high"):
                raise self.error(f"{key}.{name}", f"is not used by a {given.prior} prior")
            else:
                own_unit = "" if logarithmic and name == "sd" else unit
                numbers[name] = self.number(
                    f"{key}.{name}", number, own_unit, positive=logarithmic or name == "sd"
                )
        low, high = numbers.get("low", max(lower, 0) if logarithmic else lower), numbers.get("high", upper)
        if low < lower or high > upper:
            raise self.error(key, f"the prior must stay {_range(lower, upper)}")
        if "sd" not in numbers:
            prior = Prior(low, high, logarithmic=logarithmic)
        else:
            centre = math.log(numbers["median"]) if logarithmic else numbers["mean"]
            prior = Prior.normal(centre, numbers["sd"], low, high, logarithmic)
        if not prior.is_proper():
            raise self.error(
                key, "the prior allows no value; check that its bounds are in order and near its mean"
            )
        return prior, float(prior.quantile(0.5))

    def _convert(self, key: str, text: str, unit: str) -> float:
        number, stated = _split(text)
        if not math.isfinite(number):
            raise self.error(key, f"should be a number, or one with its unit, not {text!r:.40}")
        try:
            return number * (conversion(stated, unit) if stated else 1.0)
        except ValueError as error:
            raise self.error(key, str(error)) from None


def _split(text: str) -> tuple[float, str]:
    """A number, or NaN, and the unit after it."""
    found = re.fullmatch(
        r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d,.].*)?", text.replace("−", "-")
    )
    return (float(found[1]), (found[2] or "").strip()) if found else (math.nan, "")


def _range(lower: float, upper: float) -> str:
    if math.isinf(upper):
        return f"above {lower:g}"
    return f"below {upper:g}" if math.isinf(lower) else f"between {lower:g} and {upper:g}"

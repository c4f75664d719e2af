"""The units in which papers print masses and densities. Stored values keep kpc and Msun."""

from lactea.result import Summary

_FAMILIAR = {"Msun/kpc2": (1e-6, "Msun/pc2"), "Msun/kpc3": (1e-9, "Msun/pc3"), "Msun": (1e-9, "1e9 Msun")}


def familiar(unit: str) -> tuple[float, str]:
    """The factor that takes a value to its familiar unit, and that unit."""
    return _FAMILIAR.get(unit, (1.0, unit))


def in_familiar_unit(it: Summary) -> Summary:
    factor, unit = familiar(it.unit)
    return Summary(
        factor * it.mean, factor * it.sd, factor * it.median, factor * it.low, factor * it.high, unit
    )

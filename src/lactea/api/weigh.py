"""`lactea.weigh`: the mass-to-light ratio of a model's stars, from terminal velocities."""

from collections.abc import Mapping

import numpy as np

from lactea.api.models import ModelSource, load_model
from lactea.api.results import Result
from lactea.errors import InputError
from lactea.io.quantities import Amount, in_unit
from lactea.io.tables import Column, Rows, TableSource, read_table
from lactea.result import Summary, Table, Variable
from lactea.sky.mass_to_light import MAX_SIN_L, SOLAR_SPEED, fit_mass_to_light

TERMINAL_VELOCITIES = "terminal_malhotra1995_digitised"
MAX_ROWS = 20_000


def weigh(
    model: ModelSource,
    velocities: TableSource = TERMINAL_VELOCITIES,
    *,
    solar_speed: Amount = SOLAR_SPEED,
    max_sin_l: float = MAX_SIN_L,
    columns: Mapping[str, str] | None = None,
) -> Result:
    """Scale a model's stars until their circular speed fits the inner Galaxy's terminal velocities.

    Args:
        velocities: A table of l and v_term_lsr, which is negative where l is.
        solar_speed: The circular speed at the Sun, in km/s.
        max_sin_l: Fit the tangent points within this fraction of the Sun's radius.
    """
    if not 100 <= (speed := in_unit(solar_speed, "km/s", "the solar speed")) <= 400:
        raise InputError(f"the solar speed must be from 100 to 400 km/s, not {speed:g}")
    if not 0 < max_sin_l <= 1:
        raise InputError(f"the largest |sin l| must be above 0 and at most 1, not {max_sin_l:g}")
    rows = read_velocities(velocities, columns)
    loaded = load_model(model, draws=0)
    l, measured = rows["l"], rows["v_term_lsr"]
    fit = fit_mass_to_light(loaded.galaxy, np.radians(l), measured, solar_speed=speed, max_sin_l=max_sin_l)
    ratio = Summary.normal(fit.value, fit.error)
    factor, count = fit.value / float(loaded.galaxy.mass_to_light), int(fit.fitted.sum())
    headings = ["M/L (Msun per unit of light)", "Over the model's own", "Velocities", "Scatter (km/s)"]
    stored = {"l": (l, "deg"), "measured": (measured, "km/s"), "model": (fit.velocity, "km/s")}
    arrays = {name: Variable(("row",), *it) for name, it in stored.items()}
    return Result(
        kind="weigh",
        title=f"Mass-to-light ratio of {loaded.name}",
        values={"mass_to_light": ratio, "factor": factor, "velocities": count, "scatter_km_s": fit.scatter},
        tables=[Table("Mass-to-light ratio", headings, [(ratio, factor, count, fit.scatter)])],
        arrays={"terminal": arrays | {"fitted": Variable(("row",), fit.fitted.astype(np.int8))}},
        notes=[
            f"The gas is taken to be on circular orbits, with {speed:g} km/s at the Sun. The model's gas and "
            "dark matter stay as they are; without them, this is the largest ratio that the stars can have.",
            "The error is a jackknife over blocks of longitude. Those assumptions matter more than it.",
        ],
        recipe={"model": loaded.name, "solar_speed": speed, "max_sin_l": max_sin_l},
        sources=[rows.source, *loaded.sources],
        citations=loaded.citations,
        failure=loaded.failure,
    )


def read_velocities(source: TableSource, mapping: Mapping[str, str] | None) -> Rows:
    rows = read_table(
        source, [Column("l", "deg", angle="longitude"), Column("v_term_lsr", "km/s")], mapping=mapping
    )
    if len(rows) > MAX_ROWS:
        raise rows.error(f"{len(rows):,} rows are more than the limit of {MAX_ROWS:,}; bin them")
    rows.require(
        np.abs(rows["l"]) <= 90, "l", "there is no tangent point more than 90 degrees from the centre"
    )
    same_sign = rows["l"] * rows["v_term_lsr"] >= 0
    rows.require(same_sign | (np.abs(rows["l"]) > 45), "v_term_lsr", "must have the same sign as l")
    return rows

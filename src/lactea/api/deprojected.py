"""A `deproject` or `scan` result as a model: its Galaxy, its ensemble, and its bulge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lactea.api.weigh import TERMINAL_VELOCITIES
from lactea.bar.densities import bulge_of, parametric_of
from lactea.errors import InputError
from lactea.galaxy.component import parameters_of
from lactea.galaxy.gridded import Grid, Gridded
from lactea.galaxy.model import Galaxy
from lactea.galaxy.spiral import SpiralDisc, TwoLayerDisc
from lactea.galaxy.sun import Sun
from lactea.galaxy.triaxial import TriaxialBulge
from lactea.result import Record, Source, Variable


def galaxies(record: Record) -> tuple[Galaxy, list[Galaxy]]:
    """The best Galaxy and the ensemble's. Their densities are masses, at the result's mass-to-light ratio."""
    best, *members = (
        Galaxy({"stars": stars}, parametric_of(stars).sun, stars.scale)
        for group in ("best", "ensemble")
        for stars in _unpack(record, group)
    )
    return best, members


def bulge(record: Record) -> tuple[Gridded, Sun]:
    """The deprojected light less the fitted disc and arms, and the Sun that it was solved for.

    The component's amplitude, `scale`, is the mass-to-light ratio, and starts at the result's own.
    """
    (stars,) = _unpack(record, "best")
    return replace(bulge_of(stars), scale=stars.scale), parametric_of(stars).sun


def bulge_sources(record: Record) -> list[Source]:
    """The data behind the bulge's shape: all but the terminal velocities, which set only `scale`."""
    return [source for source in record.sources if source.name != TERMINAL_VELOCITIES]


def pack(models: Sequence[Gridded]) -> dict[str, Variable]:
    """Densities on one grid, as a group of arrays. Each one's `scale` is its mass-to-light ratio."""
    rows = [numbers_of(model) for model in models]
    group = {name: Variable(("model",), np.array([row[name] for row in rows])) for name in rows[0]}
    axes = {
        name: Variable((name,), axis, "kpc") for name, axis in zip("xyz", models[0].grid.axes, strict=True)
    }
    correction = np.stack([np.asarray(model.values, np.float32) for model in models])
    return group | axes | {"correction": Variable(("model", "x", "y", "z"), correction)}


def numbers_of(model: Gridded) -> dict[str, float]:
    base = parametric_of(model)
    numbers = {
        f"{owner}.{name}": float(getattr(part, name))
        for owner, part in {**base.components, "sun": base.sun}.items()
        for name in parameters_of(part)
    }
    return numbers | {
        "arm_count": getattr(base.components["disc"], "arm_count", 0),
        "mass_to_light": float(model.scale),
    }


def _unpack(record: Record, name: str) -> list[Gridded]:
    if "best" not in record.arrays:
        raise InputError(f"this needs a deproject or scan result, not a {record.kind} result")
    if name not in record.arrays:
        return []
    group = {key: variable.values for key, variable in record.arrays[name].items()}
    x, y, z = (float(group[axis][-1]) for axis in "xyz")
    grid = Grid(group["correction"].shape[1:], (x, y, z))

    def model(row: int) -> Gridded:
        def given(owner: str, kind: type) -> dict:
            return {name: float(group[f"{owner}.{name}"][row]) for name in parameters_of(kind)}

        disc = TwoLayerDisc(**given("disc", TwoLayerDisc))
        if arms := group["arm_count"][row].item():
            disc = SpiralDisc(**given("disc", SpiralDisc), arm_count=arms)
        base = Galaxy(
            {"bulge": TriaxialBulge(**given("bulge", TriaxialBulge)), "disc": disc}, Sun(**given("sun", Sun))
        )
        return Gridded(
            grid, group["correction"][row].astype(float), base, scale=float(group["mass_to_light"][row])
        )

    return [model(row) for row in range(len(group["correction"]))]

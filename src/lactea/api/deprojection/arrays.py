"""The arrays that a deprojection stores, from which its figures are drawn."""

from collections.abc import Mapping, Sequence

import numpy as np

from lactea.api.deprojection.options import Job
from lactea.bar.densities import density_at
from lactea.bar.deprojection import Calibration, Deprojection
from lactea.bar.penalties import Weights
from lactea.bar.screening import Screening
from lactea.bar.selection import log_likelihoods
from lactea.bar.shape import ABOVE_DISC, face_on, radial_profile
from lactea.galaxy.gridded import Gridded
from lactea.result import Floats, Record, Variable

Group = dict[str, Variable]

PROFILE_HEIGHT = 0.5
"""The height, in kpc, of the profiles along x and y: above the disc, and through any peanut."""


def fitted_data(job: Job, found: Deprojection) -> dict[str, Group]:
    """The pixels and the clump's sight lines, each with its predictions, and each patch's held-out score."""
    sky, pixels, screening = job.sky, job.sky.l.size, found.calibration.screening
    compared = {"measured": found.data.values, "model": found.predicted, "held_out": found.held_out}
    on_map = {name: x[:pixels] for name, x in compared.items()} | {"parametric": found.parametric.predicted}
    on_map |= {"measured": np.where(sky.usable, sky.magnitude, np.nan), "noise": screening.noise}
    zodiacal, emission, transmission = found.foreground
    plain = {"star": screening.stars, "outlier": screening.outliers, "transmission": transmission}
    plain["inflation"] = found.calibration.inflation
    on_lines = {name: x[pixels:] for name, x in compared.items()} | {"error": job.clump.error}
    numbers, patch = np.unique(found.patch, return_inverse=True)
    scores = np.bincount(patch, log_likelihoods(found.data, found.held_out))
    groups = {
        "map": _directions("pixel", sky.l, sky.b)
        | _along("pixel", on_map, "mag")
        | _along("pixel", {"zodiacal": zodiacal, "dust_emission": emission}, job.unit)
        | _along("pixel", plain),
        "patches": _along("patch", {"patch": numbers, "held_out_ln_likelihood": scores}),
    }
    if job.clump.l.size:
        groups["clump"] = _directions("line", job.clump.l, job.clump.b) | _along("line", on_lines, "mag")
    return groups


def search(calibration: Calibration) -> Group:
    tried = dict(zip(Weights._fields, np.array(list(calibration.scores)).T, strict=True))
    return _along("trial", tried | {"held_out_ln_likelihood": np.array(list(calibration.scores.values()))})


def calibration_of(record: Record) -> Calibration:
    """The calibration that a saved deprojection used."""
    pixels, trials = ({k: it.values for k, it in record.arrays[group].items()} for group in ("map", "search"))
    tried = map(Weights, *(trials[name].tolist() for name in Weights._fields))
    return Calibration(
        Screening(pixels["star"], pixels["outlier"], pixels["noise"]),
        pixels["inflation"],
        Weights(**record.values["penalties"]),
        Weights(**record.values["equal_terms_penalties"]),
        dict(zip(tried, trials["held_out_ln_likelihood"].tolist(), strict=True)),
    )


def cuts(light: Gridded) -> Group:
    """Slices through the plane and along the bar, and the face-on view above the disc."""
    x, y, z = (
        np.linspace(-half, half, n) for half, n in zip(light.grid.half_size, (101, 101, 61), strict=True)
    )
    return {
        **{name: Variable((name,), axis, "kpc") for name, axis in zip("xyz", (x, y, z), strict=True)},
        "in_plane": Variable(("y", "x"), density_at(light, x, y[:, None], 0.0)),
        "side_on": Variable(("z", "x"), density_at(light, x, 0.0, z[:, None])),
        "face_on": Variable(("y", "x"), face_on(light, x[None], y[:, None], ABOVE_DISC)),
    }


def profiles(found: Deprojection) -> Group:
    """Profiles of the best model, the parametric fit and each member."""
    r, z = np.linspace(0, 5, 61), np.linspace(0, 1.5, 61)
    models = [found.light, found.parametric.galaxy, *found.members]
    lines = np.array(
        [[r, 0 * r, PROFILE_HEIGHT + 0 * r], [0 * r, r, PROFILE_HEIGHT + 0 * r], [0 * z, 0 * z, z]]
    )
    along = np.stack([density_at(model, *lines.swapaxes(0, 1)) for model in models], axis=1)
    radii = np.linspace(0.25, 7, 15)
    curves = dict(zip(("major", "minor", "vertical"), along, strict=True))
    curves["radial"] = np.stack([radial_profile(model, radii) for model in models])
    group = {}
    for (name, values), axis in zip(curves.items(), (r, r, z, radii), strict=True):
        group[name] = Variable((name,), axis, "kpc")
        group |= _along(name, {f"{name}_best": values[0], f"{name}_parametric": values[1]})
        group[f"{name}_members"] = Variable(("model", name), values[2:])
    return group


def mixed(groups: Sequence[Mapping[str, Variable]], picks: Sequence[int], dim: str) -> Group:
    """Like `groups[0]`, but taking each place along `dim` from the group that `picks` names."""
    found = dict(groups[0])
    for name, it in found.items():
        if dim in it.dims:
            axis = it.dims.index(dim)
            rows = [np.take(groups[pick][name].values, place, axis) for place, pick in enumerate(picks)]
            found[name] = Variable(it.dims, np.stack(rows, axis), it.unit)
    return found


def _directions(dim: str, l: Floats, b: Floats) -> Group:
    return _along(dim, {"l": np.degrees(l), "b": np.degrees(b)}, "deg")


def _along(dim: str, columns: Mapping[str, np.ndarray], unit: str = "") -> Group:
    return {name: Variable((dim,), np.asarray(values), unit) for name, values in columns.items()}

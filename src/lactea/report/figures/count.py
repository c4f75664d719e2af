"""The density of stars against height, as counted."""

from collections.abc import Iterator

import numpy as np

from lactea.report.style import Plot, plain, subplots
from lactea.result import Record

MOST_LABELS = 8


def figures(record: Record) -> Iterator[Plot]:
    counts = {name: variable.values for name, variable in record.arrays["counts"].items()}
    names = list(dict.fromkeys(counts["field"]))
    figure, axes = subplots()
    for name in names:
        rows = (counts["field"] == name) & (counts["count"] > 0)
        stars, volume = counts["count"][rows], counts["volume_kpc3"][rows]
        z = counts["z_kpc"][rows]
        axes.errorbar(z, stars / volume, np.sqrt(stars) / volume, fmt=".", elinewidth=0.6, label=plain(name))
    density = counts["count"] / counts["volume_kpc3"]
    if density.max() > 5 * density[density > 0].min():
        axes.set_yscale("log")
    axes.set(xlabel="height from the Sun [kpc]", ylabel="stars per kpc$^3$")
    if 1 < len(names) <= MOST_LABELS:
        axes.legend(title="field", ncols=2)
    yield Plot("density", "The density in each slice that holds a star, with Poisson errors.", figure)

"""The figures of `lactea scan`, in the kind of figures 14 and 15 of Bissantz & Gerhard (2002)."""

from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps

from lactea.report.figures import deproject
from lactea.report.figures.deproject import Arrays
from lactea.report.figures.sightlines import LONGITUDE, group
from lactea.report.style import BLUE, GREY, SEQUENTIAL, Plot, subplots
from lactea.result import Record, Summary

_ANGLE = "Bar angle (deg)"


def figures(record: Record) -> Iterator[Plot]:
    found = group(record, "scan")
    yield _ranking(found, record.values["bar_angle"])
    yield _shapes(found)
    if "clump_held_out" in found:
        yield _clump(found, group(record, "clump"))
    yield from deproject.figures(record)


def _ranking(found: Arrays, bar_angle: Summary) -> Plot:
    figure, (likelihood, grade, plane) = subplots(1, 3, size=(11, 3.7))
    likelihood.axvspan(bar_angle.low, bar_angle.high, color=BLUE, alpha=0.15, lw=0)
    likelihood.errorbar(found["angle"], found["behind"], found["error"], fmt="o-")
    likelihood.set(xlabel=_ANGLE, ylabel="Held-out ln likelihood − best")
    grade.plot(found["angle"], found["F"], "o-")
    grade.set(xlabel=_ANGLE, ylabel="Quality grade F")
    plane.plot(found["rms_mag"], found["S"], "o-", lw=0.5)
    for angle, *place in zip(found["angle"], found["rms_mag"], found["S"], strict=True):
        plane.annotate(f"{angle:g}°", place, (4, 3), textcoords="offset points", fontsize="small")
    plane.set(xlabel="Rms (mag)", ylabel="Roughness S")
    plane.locator_params(axis="x", nbins=4)
    plane.margins(0.12)
    return Plot(
        "angles",
        "The angles by held-out likelihood, with the 68% range; and by the paper's F, rms and S.",
        figure,
    )


def _shapes(found: Arrays) -> Plot:
    figure, (ratios, lengths) = subplots(1, 2, size=(9, 3.7))
    for axes, labels in (
        (ratios, {"axis_ratio_y": "y/x", "axis_ratio_z": "z/x"}),
        (
            lengths,
            {
                "bar_length": "bar's length",
                "half_mass_radius": "half-mass radius",
                "disc_scale_length": "disc's scale length",
            },
        ),
    ):
        for name, label in labels.items():
            axes.plot(found["angle"], found[name], "o-", label=label)
        axes.legend()
    ratios.set(xlabel=_ANGLE, ylabel="Axis ratio")
    lengths.set(xlabel=_ANGLE, ylabel="kpc")
    return Plot("shapes", "The bar that each angle implies.", figure)


def _clump(found: Arrays, clump: Arrays) -> Plot:
    figure, axes = subplots()
    groups = np.array_split(np.argsort(clump["l"]), min(6, clump["l"].size))
    middles = [clump["l"][rows].mean() for rows in groups]
    errors = [np.linalg.norm(clump["error"][rows]) / rows.size for rows in groups]
    axes.errorbar(middles, np.zeros(len(groups)), errors, fmt="o-", color=GREY, lw=2.5, label="measured")
    shown = slice(None, None, 1 + (found["angle"].size - 1) // 10)
    colours = colormaps[SEQUENTIAL](np.linspace(0, 0.92, found["angle"][shown].size))
    for angle, predicted, colour in zip(
        found["angle"][shown], found["clump_held_out"][shown], colours, strict=True
    ):
        axes.plot(
            middles,
            [(predicted - clump["measured"])[rows].mean() for rows in groups],
            color=colour,
            label=f"{angle:g}°",
        )
    axes.set(xlabel=LONGITUDE, ylabel="Predicted − measured modulus (mag)")
    axes.invert_xaxis()
    figure.legend(loc="outside right center")
    return Plot(
        "clump-by-angle",
        "Each angle's held-out clump peaks against the measured ones, in bins of longitude.",
        figure,
    )

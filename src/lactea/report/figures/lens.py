"""The figures of `lactea lens`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lactea.report.figures.sightlines import (
    LATITUDE,
    LONGITUDE,
    TAU,
    band,
    group,
    scale_for,
    sky_figure,
    sky_panel,
    thinned_rows,
)
from lactea.report.style import BLUE, GREY, Plot, subplots
from lactea.result import Record


def figures(record: Record) -> Iterator[Plot]:
    if rows := thinned_rows(record):
        yield _sight_lines(rows)
    if profiles := group(record, "profiles"):
        yield _profiles(profiles)
    if found := group(record, "map"):
        l, b = found["l"], found["b"]
        figure, axes = sky_figure(l, b)
        sky_panel(axes, l, b, 1e6 * found["tau"], TAU, contours=True)
        yield Plot("map", "The optical depth over the sky.", figure)
        if "tau_sd" in found:
            figure, axes = sky_figure(l, b)
            sky_panel(axes, l, b, 100 * found["tau_sd"] / found["tau"], "Posterior sd (%)")
            yield Plot("map-uncertainty", "The optical depth's relative uncertainty.", figure)


def _sight_lines(rows: Mapping[str, Any]) -> Plot:
    figure, panels = subplots(1, 2, size=(9, 4), sharey=True)
    for axes, angle, label in zip(panels, (rows["b_deg"], rows["l_deg"]), (LATITUDE, LONGITUDE), strict=True):
        if "tau_measured" in rows:
            error = 1e6 * np.abs(rows["tau_measured_err"]) if "tau_measured_err" in rows else None
            axes.errorbar(
                angle, 1e6 * rows["tau_measured"], error, fmt=".", color=GREY, lw=0.6, label="measured"
            )
        if (ends := band(rows, "tau")) is not None:
            axes.vlines(angle, *(1e6 * ends), color=BLUE, zorder=3)
        axes.plot(angle, 1e6 * rows["tau"], "o", color=BLUE, ms=3, label="model", zorder=3)
        axes.set_xlabel(label)
    panels[0].set(ylabel=TAU, yscale=scale_for(rows["tau"]))
    panels[1].invert_xaxis()
    if "tau_measured" in rows:
        panels[1].legend()
    return Plot("sight-lines", "The optical depth on each sight line. Bars are 68% intervals.", figure)


def _profiles(found: Mapping[str, Any]) -> Plot:
    figure, axes = subplots()
    ends = band(found, "tau")
    for i, (l, b, tau) in enumerate(zip(found["l_deg"], found["b_deg"], found["tau"], strict=True)):
        (line,) = axes.plot(b, 1e6 * tau, label=f"l = {l[0]:g}°")
        if ends is not None:
            axes.fill_between(b, *(1e6 * ends[:, i]), color=line.get_color(), alpha=0.25, lw=0)
    axes.set(xlabel=LATITUDE, ylabel=TAU, yscale=scale_for(found["tau"]))
    axes.legend()
    return Plot("profiles", "The optical depth against latitude. Any bands are 68% intervals.", figure)

"""The figure of `lactea sky`."""

from collections.abc import Iterator

from lactea.report.figures.sightlines import group, sky_figure, sky_panel
from lactea.report.style import Plot
from lactea.result import Record


def figures(record: Record) -> Iterator[Plot]:
    found = group(record, "map")
    figure, axes = sky_figure(found["l"], found["b"])
    sky_panel(axes, found["l"], found["b"], found["brightness"], "Brightness")
    yield Plot("map", "The simulated surface brightness.", figure)

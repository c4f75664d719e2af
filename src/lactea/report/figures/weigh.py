"""The figure of `lactea weigh`."""

from collections.abc import Iterator

from lactea.report.figures.sightlines import group, terminal_panel
from lactea.report.style import Plot, subplots
from lactea.result import Record


def figures(record: Record) -> Iterator[Plot]:
    figure, axes = subplots()
    terminal_panel(axes, group(record, "terminal"))
    yield Plot("terminal-velocities", "Terminal velocities, and the model at the fitted ratio.", figure)

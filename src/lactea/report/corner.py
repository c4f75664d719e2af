"""A corner plot. The corner package would import ArviZ where that is installed, which takes seconds."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from lactea.report.style import BLACK, BLUE
from lactea.result import Floats

_BINS = 36
_PANEL, _MARGIN = 1.1, 1.25  # inches


def corner(draws: Sequence[Floats], labels: Sequence[str], marked: Sequence[float]) -> Figure:
    """Each quantity's histogram and each pair's 68% and 95% regions, with one point marked."""
    count, size = len(draws), _MARGIN + _PANEL * len(draws) + 0.1
    figure = Figure(figsize=(size, size))
    figure.set_layout_engine("none")  # it would take longer than all the drawing
    grid = figure.add_gridspec(
        count,
        count,
        left=_MARGIN / size,
        bottom=_MARGIN / size,
        right=0.99,
        top=0.99,
        wspace=0.06,
        hspace=0.06,
    )
    edges = [np.histogram_bin_edges(x, _BINS, tuple(np.percentile(x, [0.05, 99.95]))) for x in draws]
    for column, row in combinations_with_replacement(range(count), 2):
        axes = figure.add_subplot(grid[row, column], xlim=edges[column][[0, -1]], xticks=[], yticks=[])
        if row == column:
            axes.stairs(*np.histogram(draws[row], edges[row]), fill=True, color=BLUE, alpha=0.6)
            axes.axvline(marked[row], color=BLACK, linestyle="--", linewidth=1)
        else:
            _draw_regions(axes, draws[column], draws[row], edges[column], edges[row])
            axes.plot(marked[column], marked[row], "+", color=BLACK)
            axes.set_ylim(edges[row][0], edges[row][-1])
        for axis, index, outermost in (
            (axes.xaxis, column, row == count - 1),
            (axes.yaxis, row, column == 0 < row),
        ):
            if outermost:
                axis.set_major_locator(MaxNLocator(3))
                axis.set_major_formatter("{x:.4g}")
                axis.set_label_text(labels[index], fontsize=9)
                axis.set_tick_params(labelsize=8, labelrotation=45 * (axis is axes.xaxis))
    figure.align_labels()
    return figure


def _draw_regions(axes: Axes, x: Floats, y: Floats, x_edges: Floats, y_edges: Floats) -> None:
    density = gaussian_filter(np.histogram2d(y, x, [y_edges, x_edges])[0], 1.0)
    levels = np.quantile(density, [0.05, 0.32], weights=density, method="inverted_cdf")
    if levels[0] < levels[1]:
        extent = (*x_edges[[0, -1]], *y_edges[[0, -1]])
        shades = [(BLUE, 0.3), (BLUE, 0.7)]
        axes.contourf(density, [*levels, np.inf], colors=shades, extent=extent, origin="lower")

"""The corner plot. It is drawn here since the corner package loads pyplot, and ArviZ and numba where it finds them."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from hpcvp.arrays import Floats
from hpcvp.results.report.quantities import Quantity
from hpcvp.results.report.style import BLUE, SKY, SKY_TINT, WIDTH_IN, short
from hpcvp.results.report.systems import velocity_kms

SHARES = (0.95, 0.68)  # of the draws, inside each contour
BINS, SMOOTHING_BINS, MOST_POINTS = 40, 1.2, 1500
MARGIN_IN = 0.72


def contour_levels(density: Floats, at_draws: Floats) -> Floats:
    """Set by the draws themselves, so that smoothing does not widen the contours. The last is above the peak."""
    return np.append(np.unique(np.quantile(at_draws, 1 - np.array(SHARES))), 2 * density.max())


def _draw_pair(axes: Axes, across: Quantity, up: Quantity) -> None:
    x, y = across.draws.ravel(), up.draws.ravel()
    counts, *edges = np.histogram2d(x, y, BINS, (across.extent, up.extent))
    density = gaussian_filter(counts, SMOOTHING_BINS)
    at_draws = density[np.digitize(x, edges[0][1:-1]), np.digitize(y, edges[1][1:-1])]
    levels = contour_levels(density, at_draws)
    outside = np.flatnonzero(at_draws < levels[0])[:MOST_POINTS]
    axes.plot(x[outside], y[outside], ".", color=BLUE, markersize=1.6, markeredgewidth=0, alpha=0.5, zorder=0)
    centres = [(edge[1:] + edge[:-1]) / 2 for edge in edges]
    axes.contourf(*centres, density.T, levels, colors=(SKY_TINT, SKY))
    axes.contour(*centres, density.T, levels[:-1], colors=BLUE, linewidths=0.6)
    axes.set_ylim(up.extent)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=2))


def _as_plotted(quantity: Quantity) -> Quantity:
    """A redshift's seven digits do not fit on a small axis, so it becomes a velocity from its median."""
    if quantity.row.get("kind") != "z":
        return replace(quantity, label=short(quantity.label.replace(" + hidden offset", " + offset"), 24))
    draws = velocity_kms(quantity.draws, quantity.row["median"])
    return replace(quantity, draws=draws, label=f"δv of {short(quantity.name, 12)} (km/s)")


def corner_figure(quantities: list[Quantity]) -> Figure:
    shown, size = [_as_plotted(quantity) for quantity in quantities], len(quantities)
    side = max(min(WIDTH_IN, 1.0 + 1.5 * size), 1.0 + 1.2 * size)
    figure, near, far = Figure((side, side)), MARGIN_IN / side, 1 - 0.1 / side
    grid = figure.add_gridspec(size, size, left=near, bottom=near, right=far, top=far, wspace=0.07, hspace=0.07)
    offset = -(MARGIN_IN - 0.22) / (side - MARGIN_IN) * size  # of the labels, in panels
    for row, up in enumerate(shown):
        for column, across in enumerate(shown[: row + 1]):
            axes = figure.add_subplot(grid[row, column])
            if row == column:
                counts, edges = np.histogram(up.draws, BINS, up.extent)
                axes.stairs(counts, edges, fill=True, facecolor=SKY_TINT, edgecolor=BLUE, linewidth=0.8)
                axes.set_yticks([])
            else:
                _draw_pair(axes, across, up)
            axes.set_xlim(across.extent)
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=2))
            axes.tick_params(labelbottom=row == size - 1, labelleft=column == 0, labelsize=6.5)
            if row == size - 1:
                axes.tick_params(axis="x", labelrotation=45)
                axes.set_xlabel(across.label, size=7)
                axes.xaxis.set_label_coords(0.5, offset)
            if row and not column:
                axes.set_ylabel(up.label, size=7)
                axes.yaxis.set_label_coords(offset, 0.5)
    return figure

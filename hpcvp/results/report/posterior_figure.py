"""The posterior itself: each headline quantity against the optimiser's Gaussian."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcvp.results.report.quantities import Quantity
from hpcvp.results.report.style import BLUE, INK, SKY_TINT, VERMILION, new_figure
from hpcvp.results.text import is_constant


def _draw_marginal(axes: Axes, quantity: Quantity) -> None:
    row, (low, high) = quantity.row, quantity.extent
    bins = int(np.clip(2 * (row["ess"] or 1) ** 0.4, 20, 60))
    density, edges = np.histogram(quantity.draws, bins, (low, high), density=True)
    axes.stairs(density, edges, fill=True, facecolor=SKY_TINT, edgecolor=BLUE, linewidth=0.9, label="posterior")
    top = density.max()
    if is_constant(row) and row["optimiser_error"]:
        centre, error = row["optimiser"], row["optimiser_error"]
        reach = 3.5 * min(error, high - low)  # an unconstrained Hessian must not flatten the posterior
        low, high = min(low, centre - reach), max(high, centre + reach)
        x = np.union1d(np.linspace(low, high, 300), centre + np.linspace(-reach, reach, 101))
        gaussian = np.exp(-0.5 * ((x - centre) / error) ** 2) / (error * math.sqrt(2 * math.pi))
        axes.plot(x, gaussian, "--", color=VERMILION, linewidth=1.3, label="optimiser's Gaussian")
        top = max(top, min(gaussian.max(), 6 * top))
        if abs(row["best_fit"] - centre) > 0.05 * error:
            axes.plot(row["best_fit"], 0.04 * top, "v", color=INK, markersize=5, label="best minimum found")
    y = 1.09 * top
    axes.plot([row["q025"], row["q975"]], [y, y], color=BLUE, linewidth=0.8)
    axes.plot([row["q16"], row["q84"]], [y, y], color=BLUE, linewidth=2.6, label="median, 68% and 95%")
    axes.plot(row["median"], y, "o", color="white", markeredgecolor=BLUE, markersize=4.5)
    axes.set(xlabel=quantity.label, ylim=(0, 1.18 * top), yticks=[])
    axes.locator_params(axis="x", nbins=round(6 * axes.get_position().width + 3))


def marginals_figure(quantities: list[Quantity]) -> Figure:
    columns = min(len(quantities), 2 if len(quantities) <= 4 else 3)
    rows = math.ceil(len(quantities) / columns)
    figure = new_figure(2.9, 5.0) if len(quantities) == 1 else new_figure(0.4 + 1.9 * rows)
    legend: dict[str, Artist] = {}
    for index, quantity in enumerate(quantities):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw_marginal(axes, quantity)
        axes.set_ylabel("" if index % columns else "Probability density")
        legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(
        legend.values(), legend.keys(), loc="outside upper center", ncols=4, columnspacing=1.0, handlelength=1.6
    )
    return figure

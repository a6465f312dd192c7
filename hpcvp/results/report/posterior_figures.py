"""The posterior itself: each headline quantity against the optimiser's Gaussian, and the corner plot."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcvp.results.report.quantities import Quantity
from hpcvp.results.report.style import BLUE, INK, SKY, VERMILION, WIDTH_IN, new_figure, short
from hpcvp.results.report.systems import velocity_kms
from hpcvp.results.report.words import is_constant

ONE_AND_TWO_SIGMA = (0.682689, 0.9545)  # shares of the posterior inside the contours


def _range(quantity: Quantity) -> tuple[float, float]:
    """Never empty, even for chains that did not move."""
    low, high = float(quantity.draws.min()), float(quantity.draws.max())
    margin = 0.02 * (high - low) if high - low > 1e-12 * abs(high) else 1e-6 * (abs(low) or 1.0)
    return low - margin, high + margin


def _draw_marginal(axes: Axes, quantity: Quantity) -> None:
    row, (low, high) = quantity.row, _range(quantity)
    bins = int(np.clip(2 * (row["ess"] or 1) ** 0.4, 20, 60))
    density, edges = np.histogram(quantity.draws, bins, (low, high), density=True)
    axes.stairs(density, edges, fill=True, facecolor=SKY + "70", edgecolor=BLUE, linewidth=0.9, label="posterior")
    top = density.max()
    if is_constant(row) and row["optimiser_error"]:
        centre, error = row["optimiser"], row["optimiser_error"]
        reach = 3.5 * min(error, high - low)  # an unconstrained Hessian must not flatten the posterior
        low, high = min(low, centre - reach), max(high, centre + reach)
        x = np.union1d(np.linspace(low, high, 300), centre + np.linspace(-reach, reach, 101))
        gaussian = np.exp(-0.5 * ((x - centre) / error) ** 2) / (error * math.sqrt(2 * math.pi))
        axes.plot(x, gaussian, "--", color=VERMILION, linewidth=1.3, label="optimiser's Gaussian")
        top = max(top, min(gaussian.max(), 3 * top))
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
    legend = {}
    for index, quantity in enumerate(quantities):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw_marginal(axes, quantity)
        axes.set_ylabel("" if index % columns else "Probability density")
        legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=4, columnspacing=1.0, handlelength=1.6)
    return figure


def _as_plotted(quantity: Quantity) -> Quantity:
    """A redshift's seven digits do not fit on a small axis, so it becomes a velocity from its median."""
    if quantity.row.get("kind") != "z":
        return replace(quantity, label=short(quantity.label.replace(" + hidden offset", " + offset"), 24))
    draws = velocity_kms(quantity.draws, quantity.row["median"])
    return replace(quantity, draws=draws, label=f"δv of {short(quantity.name, 12)} (km/s)")


def corner_figure(quantities: list[Quantity]) -> Figure:
    import corner

    shown, size = [_as_plotted(quantity) for quantity in quantities], len(quantities)
    side = max(min(WIDTH_IN, 1.0 + 1.5 * size), 1.0 + 1.15 * size)
    figure = Figure((side, side))
    corner.corner(
        np.column_stack([quantity.draws.ravel() for quantity in shown]),
        fig=figure,
        range=[_range(quantity) for quantity in shown],
        bins=28,
        smooth=1.0,
        color=BLUE,
        levels=ONE_AND_TWO_SIGMA,
        fill_contours=True,
        plot_density=False,
        max_n_ticks=4,
        quiet=True,
        contour_kwargs={"linewidths": 0.7},
        data_kwargs={"alpha": 0.25, "ms": 1.2},
    )
    grid = np.reshape(figure.axes, (size, size))
    for index, quantity in enumerate(shown):
        grid[-1, index].set_xlabel(quantity.label, size=7)
        grid[index, 0].set_ylabel(quantity.label if index else "", size=7)
    figure.align_labels()
    figure.subplots_adjust(0.8 / side, 0.8 / side, 1 - 0.1 / side, 1 - 0.1 / side, 0.06, 0.06)
    return figure

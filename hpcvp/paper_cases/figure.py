"""The paper's two histograms for Q 0551-366: a column density of the red pair, and Δα/α."""

import numpy as np
from matplotlib.figure import Figure

from hpcvp.paper_cases.findings import CONSTANT, RED_PAIR
from hpcvp.results.hdf5 import Result
from hpcvp.results.report.style import BLUE, VERMILION, new_figure

LABELS = {RED_PAIR[0]: "log N(Fe II), bluer of the red pair", CONSTANT: "Δα/α (ppm)"}


def two_histograms(result: Result) -> Figure:
    figure = new_figure(3.0)
    for axes, (name, label) in zip(figure.subplots(1, 2), LABELS.items(), strict=True):
        values = result.draws[name].ravel()
        row = result.summary["parameters"][name]
        centre = row["optimiser"]
        error = row["optimiser_error"]
        low, high = np.quantile(values, [0.002, 0.998])
        edges = np.linspace(min(low, centre - 3 * error), max(high, centre + 3 * error), 41)
        weights = np.full(len(values), 1 / (len(values) * (edges[1] - edges[0])))
        axes.hist(values, edges.tolist(), weights=weights, color=BLUE, alpha=0.6, label="posterior")
        grid = np.linspace(edges[0], edges[-1], 400)
        gaussian = np.exp(-(((grid - centre) / error) ** 2) / 2) / (error * np.sqrt(2 * np.pi))
        axes.plot(grid, gaussian, color=VERMILION, label="optimiser")
        axes.set(xlabel=label, ylabel="probability density")
    axes.legend()
    warning = "" if result.summary["converged"] else ": NOT CONVERGED"
    figure.suptitle(f"{result.summary['name']} (simulated data), {result.summary['method']}{warning}")
    return figure

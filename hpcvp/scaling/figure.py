"""The plots of a scaling test."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hpcvp.results.report.style import BLUE, GREY, VERMILION, new_figure, plain_log_ticks
from hpcvp.scaling.cases import COMPONENTS, PIXELS

X_AXES = {COMPONENTS: ("clouds", -1), PIXELS: ("pixels", -1)}  # with the slope of proportional cost
RATES = {"steps_per_second": ("steps a second, all chains", BLUE), "ess_per_second": ("ESS a second", VERMILION)}


def scaling_figure(rows: list[dict[str, Any]]) -> Figure:
    """A column for each series."""
    names = list(dict.fromkeys(row["series"] for row in rows))
    figure = new_figure(4.0, 2.0 * len(names))
    for column, name in zip(figure.subplots(2, len(names), squeeze=False, sharex="col").T, names, strict=True):
        key, slope = X_AXES.get(name, ("ranks", 1))
        for axes, (rate, (label, colour)) in zip(column, RATES.items(), strict=True):
            points = np.array([(row[key], row[rate]) for row in rows if row["series"] == name and row[rate]])
            axes.set(xscale="log", ylabel=label if name == names[0] else "")
            if len(points):
                x, y = points.T
                axes.loglog(x, y[0] * (x / x[0]) ** slope, "--", color=GREY)
                axes.loglog(x, y, "o-", color=colour, markersize=4)
                axes.set_ylim(y.min() / 2.5, y.max() * 2.5)
                plain_log_ticks(axes.yaxis)
            else:
                axes.text(0.5, 0.5, "still warming up", ha="center", color=GREY, transform=axes.transAxes)
                axes.set_yticks([])
        ticks = sorted({row[key] for row in rows if row["series"] == name})
        column[1].set_xticks(ticks, [str(tick) for tick in ticks])
        column[1].set_xticks([], minor=True)
        column[0].set_title(name)
        column[1].set_xlabel(key)
    figure.suptitle("Dashed: proportional scaling. A run that was still warming up has no ESS; raise --seconds for it.")
    return figure

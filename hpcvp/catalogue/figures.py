"""A catalogue's figures. Each takes the rows of its table that measure one constant."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcvp.arrays import Floats
from hpcvp.catalogue.ledger import CONVERGED
from hpcvp.results.report.style import BLUE, GREY, INK, PALE, VERMILION, new_figure, plain_log_ticks, short

Rows = list[dict[str, Any]]
MOST_NAMED, CROWDED = 12, 60


def column(rows: Rows, key: str) -> Floats:
    return np.array([row[key] for row in rows], float)


def _points(axes: Axes, rows: Rows, x: Floats, y: Floats, **errors: Floats) -> None:
    done, scale = np.array([row["status"] == CONVERGED for row in rows]), 0.6 if len(rows) > CROWDED else 1.0
    for chosen, look in (
        (done, {"fmt": "o", "color": BLUE, "label": "converged"}),
        (~done, {"fmt": "s", "color": VERMILION, "markerfacecolor": "white", "label": "NOT CONVERGED: do not quote"}),
    ):
        if chosen.any():
            bars: dict[str, Any] = {key: error[chosen] for key, error in errors.items()} | look
            axes.errorbar(x[chosen], y[chosen], ms=3.8 * scale, mew=0.7, elinewidth=0.7 * scale, **bars)


def redshift_figure(rows: Rows, constant: str, label: str, mean: dict[str, Any] | None) -> Figure:
    figure = new_figure(3.3)
    axes, z, values = figure.subplots(), column(rows, "redshift"), column(rows, constant)
    if not rows[0]["blinded"]:  # zero means nothing under a hidden offset
        axes.axhline(0, color=GREY, linewidth=0.6, linestyle=":")
    if mean:
        centre, error = mean["mean_ppm"], mean["error_ppm"]
        axes.axhspan(centre - error, centre + error, color=PALE, zorder=0, label="weighted mean ±1σ")
        axes.axhline(centre, color=INK, linewidth=0.6)
    _points(axes, rows, z, values, yerr=column(rows, "error_ppm"))
    for row, *place in zip(rows, z, values, strict=True) if len(rows) <= MOST_NAMED else ():
        axes.annotate(short(row["name"], 18), (*place,), (4, 3), textcoords="offset points", size=6)
    axes.set(xlabel="Absorber redshift", ylabel=label)
    axes.margins(x=0.12 if len(rows) <= MOST_NAMED else 0.03)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def optimiser_figure(rows: Rows, constant: str, label: str) -> Figure:
    figure = new_figure(2.9)
    direct, shifts, widths = figure.subplots(1, 3)
    values, errors = column(rows, constant), column(rows, "error_ppm")
    optimised, hessian = column(rows, "optimiser_ppm"), column(rows, "optimiser_error_ppm")
    _points(direct, rows, optimised, values, xerr=hessian, yerr=errors)
    direct.axline((values[0], values[0]), slope=1, color=GREY, linewidth=0.6)
    # The limits follow the posterior's errors, since a Hessian's can be boundless.
    ends = np.concatenate([values - errors, values + errors, optimised])
    limits = np.array([np.nanmin(ends), np.nanmax(ends)]) + 0.05 * np.nanmax(errors) * np.array([-1, 1])
    direct.set(xlim=limits, ylim=limits, xlabel="Optimiser", ylabel="Posterior", title=label)
    figure.legend(loc="outside upper center", ncols=2)
    panels = (
        (shifts, (values - optimised) / errors, 0.0, "(Posterior − optimiser) ÷ posterior sd", "Do the values hold?"),
        (widths, errors / hessian, 1.0, "Posterior sd ÷ Hessian error", "Do the errors hold?"),
    )
    for axes, y, agreed, name, title in panels:
        _points(axes, rows, errors, y)
        axes.axhline(agreed, color=GREY, linewidth=0.6)
        axes.set(xscale="log", xlabel="Posterior sd (ppm)", ylabel=name, title=title)
        axes.set_xlim(np.nanmin(errors) / 1.6, np.nanmax(errors) * 1.6)
        axes.set_ylim(min(axes.get_ylim()[0], agreed - 0.5), max(axes.get_ylim()[1], agreed + 0.5))
        plain_log_ticks(axes.xaxis)
    return figure

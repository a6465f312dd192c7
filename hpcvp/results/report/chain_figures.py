"""How the chains behaved: traces and ranks, autocorrelation and mixing, and the stages of the run."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpcvp.arrays import Floats
from hpcvp.results.hdf5 import Result
from hpcvp.results.report.quantities import Quantity, misfit_label
from hpcvp.results.report.style import BLUE, CYCLE, GREY, INK, PALE, VERMILION, new_figure, plain_log_ticks, short
from hpcvp.results.text import number
from hpcvp.sampling.diagnostics import autocorrelation

TRACE_POINTS, DRAWS_PER_BIN, MOST_BINS = 2400, 40, 16
DASHES = ("-", "--", "-.", ":")
MOST_RHAT = 3.0  # larger ones are drawn here
LEAST_RHAT_AXIS = 1.05  # so that noise about 1 does not fill the panel
MOST_NAMED_STAGES = 14


def rank_shares(draws: Floats) -> Floats:
    """(chain, bin): how often each chain holds each range of the pooled ranks, where 1 is its fair share.

    Equal draws, as of a count, are spread evenly over the ranks that they share.
    """
    ordered, bins = np.sort(draws, axis=None), int(np.clip(draws.shape[1] // DRAWS_PER_BIN, 4, MOST_BINS))
    first = np.searchsorted(ordered, draws, "left")
    ties = np.searchsorted(ordered, draws, "right") - first
    below = [np.clip((edge - first) / ties, 0, 1).mean(axis=1) for edge in np.linspace(0, draws.size, bins + 1)]
    return bins * np.diff(below, axis=0).T


def _draw_trace(axes: Axes, quantity: Quantity) -> None:
    chains, length = quantity.draws.shape
    at = np.arange(0, length, max(length // max(TRACE_POINTS // chains, 60), 1))
    lines = [np.column_stack([at, chain[at]]) for chain in quantity.draws]
    axes.add_collection(LineCollection(lines, colors=CYCLE, linewidths=0.4, alpha=0.8))
    axes.autoscale_view()
    axes.set_xlim(0, max(length - 1, 1))
    axes.locator_params(axis="y", nbins=4)
    axes.set_title(quantity.label, loc="left", pad=3)
    mixing = f"R-hat {number(quantity.row['rhat'], '.3f')}, ESS {number(quantity.row['ess'], '.0f')}"
    axes.set_title(mixing + ("" if quantity.row.get("mixed", True) else ", not mixed"), loc="right", size=7, pad=3)


def traces_figure(quantities: list[Quantity]) -> Figure:
    figure = new_figure(0.5 + 1.2 * len(quantities))
    grid = figure.subplots(len(quantities), 2, sharex="col", width_ratios=(2.6, 1), squeeze=False)
    for (trace, ranks), quantity in zip(grid, quantities, strict=True):
        _draw_trace(trace, quantity)
        shares = rank_shares(quantity.draws)
        edges = np.linspace(0, 1, shares.shape[1] + 1), np.arange(len(shares) + 1) + 0.5
        image = ranks.pcolormesh(*edges, shares, cmap="PuOr_r", vmin=0, vmax=2)
        ranks.set_ylabel("Chain")
        ranks.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    grid[-1, 0].set_xlabel("Draw")
    grid[-1, 1].set_xlabel("Rank among all draws")
    figure.colorbar(image, ax=grid[:, 1], label="Draws ÷ fair share", extend="max", aspect=12 * len(quantities))
    return figure


def _draw_mixing(axes: Axes, rows: dict[str, dict]) -> None:
    ess = np.array([row["ess"] or 1.0 for row in rows.values()])
    rhat = np.minimum([row["rhat"] or MOST_RHAT for row in rows.values()], MOST_RHAT)
    mixed = np.array([row["mixed"] for row in rows.values()])
    for chosen, marker, colour, label in ((mixed, "o", BLUE, "mixed"), (~mixed, "x", VERMILION, "not mixed")):
        axes.plot(ess[chosen], rhat[chosen], marker, color=colour, ms=3, mew=0.6, label=f"{label} ({chosen.sum()})")
    axes.set(xscale="log", xlabel="ESS of each parameter", ylabel="R-hat")
    axes.set_xlim(ess.min() / 2.5, ess.max() * 2.5)
    axes.set_ylim(top=max(axes.get_ylim()[1], LEAST_RHAT_AXIS))
    plain_log_ticks(axes.xaxis)
    axes.legend(loc="best", frameon=True, edgecolor=PALE)


def autocorrelation_figure(quantities: list[Quantity], result: Result) -> Figure:
    figure = new_figure(2.6)
    decay, mixing = figure.subplots(1, 2)
    longest = max(quantity.row["autocorrelation_draws"] or 1.0 for quantity in quantities)
    lags = int(min(max(3 * longest, 20), result.log_likelihood.shape[1]))
    decay.axhline(0, color=GREY, linewidth=0.6)
    lines, labels = [], []
    for quantity, colour, dashes in zip(quantities, itertools.cycle(CYCLE), itertools.cycle(DASHES)):
        lines += decay.plot(autocorrelation(quantity.draws)[:lags], color=colour, linestyle=dashes)
        labels.append(f"{short(quantity.label, 30)}: τ = {number(quantity.row['autocorrelation_draws'], '.1f')}")
    decay.set(xlabel="Lag (draws)", ylabel="Autocorrelation", xmargin=0.01)
    decay.locator_params(axis="x", integer=True)
    decay.legend(lines, labels, loc="upper right")  # given outright, or a name that starts with _ would be dropped
    _draw_mixing(mixing, result.summary["parameters"])
    return figure


def stages_figure(result: Result) -> Figure:
    figure = new_figure(4.0)
    lines = result.summary["stages"]
    (misfit, lengths), (accepted, sizes) = figure.subplots(2, 2, sharex=True)
    x = np.arange(1, len(lines) + 1)

    def draw(axes: Axes, key: str, form: str = "o-", colour: str = BLUE, label: str = "") -> None:
        axes.plot(x, np.array([line[key] for line in lines], float), form, color=colour, ms=3, label=label)

    misfit.plot(x, [stage["mean_chi2"] for stage in result.stages], "_", color=GREY, ms=7)
    draw(misfit, "mean_chi2")
    misfit.set_ylabel(f"Mean {misfit_label(result)}")
    draw(lengths, "longest_autocorrelation_steps", "s--", VERMILION, "slowest parameter")
    draw(lengths, "headline_autocorrelation_steps", label="headline")
    draw(lengths, "steps", ":", INK, "steps in the stage")
    lengths.set(yscale="log", ylabel="Autocorrelation length (steps)")
    plain_log_ticks(lengths.yaxis)
    lengths.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=0.8, borderaxespad=0, fontsize=6)
    draw(accepted, "acceptance")
    accepted.set(ylim=(0, 1), ylabel="Share accepted")
    draw(sizes, "size")
    sizes.set(ylim=(0, 1.1 * sizes.get_ylim()[1]), ylabel="Step size")
    for axes in (accepted, sizes):
        if len(lines) <= MOST_NAMED_STAGES:
            axes.set_xticks(x, [line["name"] for line in lines], rotation=35, ha="right", rotation_mode="anchor")
        axes.set_xlabel("Stage")
    return figure

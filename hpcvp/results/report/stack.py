"""The velocity stack: data, model, posterior band, component ticks and residuals."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hpcvp.arrays import Floats
from hpcvp.results.report.panels import Panel, Sheet
from hpcvp.results.report.style import BLUE, GREY, INK, ORANGE, PALE, SKY, VERMILION, WIDTH_IN, short

# Heights as shares of a panel, from the bottom: the flux, then the ticks, then the residuals.
FLUX_BOTTOM, FLUX_TOP, TICKS, RESIDUAL_ZERO, PER_SIGMA = 0.14, 0.66, (0.675, 0.725), 0.885, 0.027
MOST_SIGMAS = 4.0
PANEL_IN, LEFT_IN, RIGHT_IN, BOTTOM_IN, TOP_IN, COLUMN_GAP_IN = 1.35, 0.62, 0.1, 0.42, 0.3, 0.45
NUMBER_SPACING = 0.035  # of the axis: the least room between two ticks' numbers
CROWDED_CLOUDS, CROWDED_PIXELS = 15, 600  # beyond these, a panel takes the whole width


def _flux_limits(flux: Floats, model: Floats, error: Floats) -> tuple[float, float]:
    """Close around the profile, so that weak lines show. A few wild pixels do not set the scale."""
    if not np.isfinite(flux).any():
        return 0.0, 1.0
    noise, (low, high) = np.nanmedian(error), np.nanquantile(flux, (0.005, 0.995))
    return min(low, model.min()) - noise, max(high, model.max()) + noise


def _draw_flux(axes: Axes, x: Floats, panel: Panel) -> None:
    flux, error, model, good = (panel.region[key][panel.pixels] for key in ("flux", "error", "model", "good"))
    fitted, error = np.where(good, flux, np.nan), np.where(good, error, np.nan)
    low, high = _flux_limits(fitted, model, error)
    span = (high - low) / (FLUX_TOP - FLUX_BOTTOM)
    axes.set_ylim(low - FLUX_BOTTOM * span, high + (1 - FLUX_TOP) * span)
    axes.set_yticks(
        [y for y in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high) if low - span / 20 <= y <= high]
    )
    if not good.all():
        masked = np.clip(np.where(good, np.nan, flux), low, high)
        axes.plot(x, masked, ".", color=GREY, markersize=3.2, markeredgewidth=0)
    axes.plot(x, fitted, drawstyle="steps-mid", color=INK, linewidth=0.5)
    axes.plot(x, model, color=BLUE, linewidth=0.9)

    strip = axes.get_xaxis_transform()

    def height(values: Floats) -> Floats:
        return RESIDUAL_ZERO + PER_SIGMA * np.clip((values - model) / error, -MOST_SIGMAS, MOST_SIGMAS)

    axes.fill_between(
        x[[0, -1]], RESIDUAL_ZERO - PER_SIGMA, RESIDUAL_ZERO + PER_SIGMA, color=PALE, lw=0, transform=strip
    )
    if "model_quantiles" in panel.region:
        lower, upper = panel.region["model_quantiles"][[0, -1], panel.pixels]
        axes.fill_between(x, lower, upper, color=SKY, alpha=0.7, linewidth=0)
        axes.fill_between(x, height(lower), height(upper), color=SKY, alpha=0.7, linewidth=0, transform=strip)
    axes.plot(x, height(fitted), drawstyle="steps-mid", color=INK, linewidth=0.4, transform=strip)
    beyond = np.abs(fitted - model) > MOST_SIGMAS * error
    axes.plot(x[beyond], height(fitted)[beyond], "x", color=VERMILION, markersize=2.5, mew=0.6, transform=strip)


def _draw_ticks(axes: Axes, sheet: Sheet, panel: Panel, numbered: bool) -> None:
    strip, (left, right) = axes.get_xaxis_transform(), axes.get_xlim()
    places = [(sheet.place(panel, line.observed_a), line) for line in panel.lines]
    own = sorted({line.cloud: x for x, line in places if panel.is_own(line)}.items(), key=lambda item: item[1])
    others = [x for x, line in places if not panel.is_own(line)]
    axes.vlines([x for _, x in own], *TICKS, color=BLUE, linewidth=0.7, transform=strip)
    axes.plot(others, [np.mean(TICKS)] * len(others), "v", color=ORANGE, markersize=3, mew=0, transform=strip)
    free_from = left
    for cloud, x in own if numbered else ():
        if x >= free_from:
            axes.text(x, TICKS[1] + 0.005, str(cloud), size=5, color=BLUE, ha="center", va="bottom", transform=strip)
            free_from = x + NUMBER_SPACING * (right - left) / (2 * axes.get_position().width)


def _legend(figure: Figure, sheet: Sheet, model_label: str) -> None:
    sampled = "model_quantiles" in sheet.panels[0].region
    entries = [
        Line2D([], [], color=INK, linewidth=0.6, label="data"),
        Line2D([], [], color=BLUE, label=model_label),
        *([Patch(color=SKY, alpha=0.7, linewidth=0, label="95% band")] if sampled else []),
        Patch(color=PALE, label="residuals ±1σ"),
        Line2D([], [], color=BLUE, marker="|", linestyle="", label="component"),
    ]
    if any(not panel.is_own(line) for panel in sheet.panels for line in panel.lines):
        entries.append(Line2D([], [], color=ORANGE, marker="v", markersize=3.5, linestyle="", label="other line"))
    if not all(panel.region["good"][panel.pixels].all() for panel in sheet.panels):
        entries.append(Line2D([], [], color=GREY, marker=".", markersize=3, linestyle="", label="not fitted"))
    figure.legend(handles=entries, loc="upper center", ncols=len(entries), handlelength=1.3, columnspacing=1.3)


def _columns(sheet: Sheet) -> int:
    clouds = max(sum(map(panel.is_own, panel.lines)) for panel in sheet.panels)
    pixels = max(len(panel.wavelength_a) for panel in sheet.panels)
    is_crowded = clouds > CROWDED_CLOUDS or pixels > CROWDED_PIXELS
    return 1 if sheet.redshift is None or len(sheet.panels) < 4 or (is_crowded and len(sheet.panels) <= 6) else 2


def stack_figure(sheet: Sheet, model_label: str = "model as written") -> Figure:
    """Laid out by hand: a layout engine would take most of the time of a large report."""
    columns, count = _columns(sheet), len(sheet.panels)
    rows, row_gap = math.ceil(count / columns), 0.05 if sheet.limits_kms else 0.25
    height = TOP_IN + BOTTOM_IN + rows * (PANEL_IN + row_gap) - row_gap
    panel_width = (WIDTH_IN - LEFT_IN - RIGHT_IN - (columns - 1) * COLUMN_GAP_IN) / columns
    figure = Figure((WIDTH_IN, height))
    axis = "Observed wavelength (Å)" if sheet.redshift is None else f"Velocity from z = {sheet.redshift:.6f} (km/s)"
    for index, panel in enumerate(sheet.panels):
        column, row = divmod(index, rows)
        left, bottom = (
            LEFT_IN + column * (panel_width + COLUMN_GAP_IN),
            BOTTOM_IN + (rows - 1 - row) * (PANEL_IN + row_gap),
        )
        axes = figure.add_axes((left / WIDTH_IN, bottom / height, panel_width / WIDTH_IN, PANEL_IN / height))
        x = sheet.place(panel, panel.wavelength_a)
        axes.set_xlim(sheet.limits_kms or (x[0], x[-1]))
        axes.xaxis.set_major_locator(MaxNLocator(12 // columns + 1, steps=[1, 2, 5, 10]))
        _draw_flux(axes, x, panel)
        _draw_ticks(axes, sheet, panel, numbered=row == 0 or sheet.limits_kms is None)
        axes.text(0.015, 0.04, short(panel.label, 104 // columns), size=7, transform=axes.transAxes)
        if row == rows - 1 or index == count - 1:
            axes.set_xlabel(axis)
        elif sheet.limits_kms:
            axes.tick_params(labelbottom=False)
    figure.supylabel("Normalised flux", size=8, x=0.01, y=(BOTTOM_IN + height - TOP_IN) / 2 / height)
    _legend(figure, sheet, model_label)
    return figure

"""An orbit's fitted curve, and an animation of a chain that settles onto the data."""

from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcvp.arrays import Floats
from hpcvp.exoplanet.kepler import velocity_curve
from hpcvp.exoplanet.orbit import ECCENTRICITY, JITTER, NAMES, PERIOD
from hpcvp.results.hdf5 import Result
from hpcvp.results.report.style import BLUE, VERMILION

CURVES, TRAIL, FRAMES_PER_SECOND = 60, 4, 8
DRAWN, BEST = BLUE, VERMILION


def _days(result: Result) -> Floats:
    return result.data["time_days"] - result.data["time_days"].min()


def _grid(days: Floats, period_days: float) -> Floats:
    return np.linspace(0, days.max(), int(np.clip(100 * days.max() / period_days, 1000, 10_000)))


def _title(result: Result) -> str:
    marks = [" (simulated data)"] * result.summary["simulated"] + [": NOT CONVERGED"] * (
        not result.summary["converged"]
    )
    return result.summary["name"] + "".join(marks)


def _points(axes: Axes, x: Floats, y: Floats, error: Floats) -> None:
    axes.errorbar(x, y, error, fmt="o", color="black", markersize=3, linewidth=0.8, zorder=5)


def orbit_figures(result: Result) -> dict[str, Figure]:
    """The velocities against time, and folded at the best period, each with posterior draws and residuals."""
    days, best, velocity = _days(result), result.data["best"], result.data["velocity_ms"]
    draws = np.column_stack([result.draws[name].ravel() for name in NAMES])
    draws = draws[np.linspace(0, len(draws) - 1, CURVES).astype(int)]
    period, residuals = best[PERIOD], velocity - velocity_curve(best, days)
    middle = period * (days.mean() // period)  # draws differ in period, so they fold best near the data's middle
    views = {
        "velocity_curve": (days, _grid(days, period), 0.0, "days since the first observation"),
        "folded_curve": (days % period, np.linspace(0, period, 600), middle, f"days, folded at {period:.5g} d"),
    }
    figures = {}
    for name, (x, grid, origin, label) in views.items():
        figure = figures[name] = Figure(figsize=(9, 5), layout="constrained")
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        curves = np.array([velocity_curve(draw, grid + origin) for draw in draws])
        lines = top.plot(grid, curves.T, color=DRAWN, alpha=0.15, linewidth=0.8)
        lines[0].set(label="posterior draws", alpha=0.5)
        top.plot(grid, velocity_curve(best, grid + origin), color=BEST, linewidth=1.2, label="best fit")
        _points(top, x, velocity, result.data["error_ms"])
        top.set(ylabel="velocity (m/s)", title=_title(result))
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
        bottom.axhline(0, color=BEST, linewidth=1)
        _points(bottom, x, residuals, np.hypot(result.data["error_ms"], best[JITTER]))
        bottom.set(xlabel=label, ylabel="residual (m/s),\nbars with jitter")
    return figures


def write_animation(result: Result, path: str | Path) -> None:
    """A GIF with one frame for each sweep of a chain that starts from a draw of the prior."""
    days, velocity = _days(result), result.data["velocity_ms"]
    grid, figure = _grid(days, result.data["best"][PERIOD]), Figure(figsize=(7, 3.5))
    axes = figure.add_axes((0.1, 0.14, 0.88, 0.76))
    _points(axes, days, velocity, result.data["error_ms"])
    margin = np.ptp(velocity) / 2
    axes.set(xlabel="days since the first observation", ylabel="velocity (m/s)")
    axes.set_ylim(velocity.min() - margin, velocity.max() + margin)
    lines = [axes.plot([], [], color=DRAWN, alpha=0.15 if age else 1, linewidth=1)[0] for age in range(TRAIL)]
    writer, path_taken = PillowWriter(fps=FRAMES_PER_SECOND), result.data["settling"]
    with writer.saving(figure, str(path), dpi=80):
        for sweep, values in enumerate(path_taken):
            for age, line in enumerate(lines):
                line.set_data(grid, velocity_curve(path_taken[max(sweep - age, 0)], grid))
            state = f"sweep {sweep}: P = {values[PERIOD]:.2f} d, e = {values[ECCENTRICITY]:.2f}"
            axes.set_title(f"{_title(result)}, {state}", loc="left", fontsize=10)
            writer.grab_frame()

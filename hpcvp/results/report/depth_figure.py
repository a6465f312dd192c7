"""A marginalised absorber against velocity: each ion's optical depth, and where the constant is constrained."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from hpcvp.results.report.depth_profiles import DepthProfile
from hpcvp.results.report.style import BLUE, INK, ORANGE, PALE, SKY, SKY_TINT, new_figure, short

SATURATED_TAU = 10.0  # beyond this the axis turns logarithmic above 1, or the wings would vanish
PANEL_IN = 1.15


def _draw_depth(axes: Axes, profile: DepthProfile, index: int) -> None:
    velocities_kms = profile.velocities_kms
    lowest, low, median, high, highest = profile.tau_quantiles[:, index]
    whole_height = axes.get_xaxis_transform()
    axes.fill_between(velocities_kms, 0, 1, ~profile.is_fitted[index], color=PALE, linewidth=0, transform=whole_height)
    axes.fill_between(velocities_kms, lowest, highest, color=SKY_TINT, linewidth=0, label="95%")
    axes.fill_between(velocities_kms, low, high, color=SKY, linewidth=0, label="68%")
    axes.plot(velocities_kms, median, color=BLUE, linewidth=0.7, label="median")
    if highest.max() > SATURATED_TAU:
        axes.set_yscale("symlog", linthresh=1.0, linscale=1.0)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
    else:
        axes.locator_params(axis="y", nbins=4)
    axes.set_ylim(bottom=0)
    axes.set_ylabel("Optical depth")
    axes.text(0.01, 0.93, short(profile.transitions[index]), size=7, va="top", transform=axes.transAxes)


def _draw_constraint(axes: Axes, profile: DepthProfile, symbol: str) -> None:
    edges = profile.constraint_edges_kms
    axes.stairs(100 * profile.constraint_shares, edges, fill=True, facecolor=ORANGE, edgecolor=INK, linewidth=0.4)
    axes.locator_params(axis="y", nbins=4)
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.set_ylabel(f"% per {edges[1] - edges[0]:.0f} km/s")
    axes.text(0.01, 0.93, f"Constraint on {short(symbol)}", size=7, va="top", transform=axes.transAxes)


def depth_figure(profile: DepthProfile, symbol: str | None) -> Figure:
    """`symbol` is that of the absorber's constant, if it has one."""
    count = len(profile.transitions) + (symbol is not None)
    figure = new_figure(0.7 + PANEL_IN * count)
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    for index in range(len(profile.transitions)):
        _draw_depth(panels[index], profile, index)
    if symbol is not None:
        _draw_constraint(panels[-1], profile, symbol)
    panels[-1].set_xlim(profile.velocities_kms[0], profile.velocities_kms[-1])
    panels[-1].set_xlabel(f"Velocity from z = {profile.zero_z:.6f} (km/s)")
    figure.align_ylabels(panels)
    handles = panels[0].get_legend_handles_labels()[0][::-1]
    if not profile.is_fitted.all():
        handles.append(Patch(color=PALE, label="no line of this ion is fitted"))
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    return figure

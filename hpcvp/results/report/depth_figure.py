"""A marginalised absorber against velocity: each ion's optical depth, and where the constant is constrained."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Flags, Floats
from hpcvp.results.report.style import BLUE, INK, ORANGE, PALE, SKY, SKY_TINT, new_figure, short
from hpcvp.results.report.systems import GAP_KMS, find_systems, velocity_kms

SATURATED_TAU = 10.0  # beyond this the axis turns logarithmic above 1, or the wings would vanish
PANEL_IN = 1.15
NOTABLE_UNSEEN_SHARE = 0.03  # of an ion's column


@dataclass(frozen=True)
class DepthProfile:
    absorber: int  # from 1, as in the summary
    zero_z: float
    velocities_kms: Floats
    transitions: list[str]
    tau_quantiles: Floats  # (quantile, transition, velocity)
    is_fitted: Flags  # (transition, velocity): whether a region covers any line of its ion there
    constant: str | None
    constraint_edges_kms: Floats
    constraint_shares: Floats

    def partly_unseen_ions(self) -> list[str]:
        """Those whose 68% band puts a notable column at velocities where none of their lines is fitted."""
        _, _, median, high, _ = self.tau_quantiles
        is_notable = (high * ~self.is_fitted).sum(axis=1) > NOTABLE_UNSEEN_SHARE * median.sum(axis=1)
        return [_ion_of(transition) for transition in compress(self.transitions, is_notable)]


def _ion_of(transition: str) -> str:
    return transition.rpartition(" ")[0]


def _is_fitted(transition: str, z: Floats, regions: list[dict[str, Any]]) -> Flags:
    """True throughout for an ion of which the stored model has no lines, since nothing is then known."""
    lines = (line for region in regions for line in zip(region["line_name"], region["line_rest_a"], strict=True))
    rest_a = np.unique([wavelength_a for name, wavelength_a in lines if _ion_of(name) == _ion_of(transition)])
    if not len(rest_a):
        return np.ones(len(z), bool)
    observed_a = np.outer(rest_a, 1 + z)
    good = [np.interp(observed_a, region["wavelength_a"], region["good"].astype(float), 0, 0) for region in regions]
    return np.max(good, axis=(0, 1)) > 0


def _rezeroed(absorber: int, stored: dict[str, Any], data: dict[str, Any], stack_zeros: list[float]) -> DepthProfile:
    """On the zero of velocity of the absorber's own stack, or on its middle if it has no stack."""

    def redshifts(key: str) -> Floats:
        return (1 + data["redshift"]) * np.exp(np.asarray(stored.get(key, [])) / C_KMS) - 1

    z = redshifts("velocity_kms")
    distances = {zero: np.abs(velocity_kms(z, zero)).min() for zero in stack_zeros}
    near = [zero for zero, distance in distances.items() if distance < GAP_KMS]
    zero_z = min(near, key=distances.__getitem__, default=float(z.mean()))
    return DepthProfile(
        absorber,
        zero_z,
        velocity_kms(z, zero_z),
        list(stored["transitions"]),
        stored["tau_quantiles"],
        np.array([_is_fitted(transition, z, data["regions"]) for transition in stored["transitions"]]),
        stored.get("constant"),
        velocity_kms(redshifts("constraint_edges_kms"), zero_z),
        np.asarray(stored.get("constraint_shares", [])),
    )


def depth_profiles(data: dict[str, Any]) -> list[DepthProfile]:
    """One for each absorber that has a transition in a region."""
    zeros = find_systems(data).redshifts
    numbered = enumerate(data["profiles"], 1)
    return [_rezeroed(number, stored, data, zeros) for number, stored in numbered if len(stored["transitions"])]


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

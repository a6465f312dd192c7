"""From regions to the panels of a stack. Every fitted pixel is in exactly one panel."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Floats
from hpcvp.results.report.style import short
from hpcvp.results.report.systems import NO_SYSTEM, Systems, find_systems

NOTABLE_SHARE = 0.03  # of the optical depth of the strongest transition in a region
CLEARANCE_KMS = 40.0  # transitions with less between their components share a panel
LEAST_PIXELS = 5
TOO_WIDE = 3.0  # times the median; such a panel would squeeze the others on a shared axis
MOST_VELOCITY_PANELS, MOST_WAVELENGTH_PANELS = 12, 6


@dataclass(frozen=True)
class Line:
    transition: str
    rest_a: float
    observed_a: float
    tau: float
    system: int
    cloud: int


@dataclass(frozen=True)
class Panel:
    region: dict[str, Any]
    pixels: slice
    lines: list[Line]  # all whose centres are in it
    anchor: Line | None  # a line of the transition that sets its velocities
    is_blend: bool
    label: str

    @property
    def wavelength_a(self) -> Floats:
        return self.region["wavelength_a"][self.pixels]

    def is_own(self, line: Line) -> bool:
        if self.anchor is None:
            return line.system != NO_SYSTEM
        return (line.system, line.transition) == (self.anchor.system, self.anchor.transition)


@dataclass(frozen=True)
class Sheet:
    """The panels of one figure: against velocity from `redshift`, or against wavelength if that is None."""

    panels: list[Panel]
    redshift: float | None

    def ends(self) -> Floats:
        """(panel, 2)."""
        return np.array([self.place(panel, panel.wavelength_a[[0, -1]]) for panel in self.panels])

    @property
    def limits_kms(self) -> tuple[float, float] | None:
        return None if self.redshift is None else (self.ends().min(), self.ends().max())

    def place(self, panel: Panel, wavelength_a: Any) -> Any:
        if self.redshift is None or panel.anchor is None:
            return wavelength_a
        return C_KMS * (wavelength_a / (panel.anchor.rest_a * (1 + self.redshift)) - 1)


def _lines_in(region: dict[str, Any], z: Floats, systems: Systems) -> list[Line]:
    columns = (region[f"line_{key}"] for key in ("name", "rest_a", "component", "tau"))
    lines = [
        Line(name, rest_a, rest_a * (1 + z[i]), tau, int(systems.of_component[i]), int(systems.cloud_numbers[i]))
        for name, rest_a, i, tau in zip(*columns, strict=True)
    ]
    return _within(lines, region["wavelength_a"])


def _within(lines: list[Line], wavelength_a: Floats) -> list[Line]:
    return [line for line in lines if wavelength_a[0] <= line.observed_a <= wavelength_a[-1]]


def _notable(lines: list[Line]) -> list[Line]:
    """The lines of the region's own absorber, without its faint transitions. The main absorber goes first."""
    identified = [line for line in lines if line.system != NO_SYSTEM]
    if not identified:
        return []
    strongest = max(line.tau for line in identified)
    # Capped, or a saturated line would hide every neighbour.
    least = NOTABLE_SHARE * min(strongest, 1.0)
    system = min(line.system for line in identified if line.tau >= least)
    names = {line.transition for line in identified if line.system == system and line.tau >= least}
    return [line for line in identified if line.system == system and line.transition in names]


def _cuts(own: list[Line], wavelength_a: Floats) -> list[int]:
    """The pixels at which to part transitions that lie clear of each other."""
    cuts, own = [0], sorted(own, key=lambda line: line.observed_a)
    last = {line.transition: i for i, line in enumerate(own)}
    reach = 0
    for i, (blue, red) in enumerate(itertools.pairwise(own)):
        reach = max(reach, last[blue.transition])
        cut = int(np.searchsorted(wavelength_a, (blue.observed_a + red.observed_a) / 2))
        is_clear = reach == i and C_KMS * math.log(red.observed_a / blue.observed_a) > CLEARANCE_KMS
        if is_clear and cuts[-1] + LEAST_PIXELS <= cut <= len(wavelength_a) - LEAST_PIXELS:
            cuts.append(cut)
    return [*cuts, len(wavelength_a)]


def _panels_of(region: dict[str, Any], number: int, lines: list[Line]) -> list[Panel]:
    own, panels = _notable(lines), []
    for start, stop in itertools.pairwise(_cuts(own, region["wavelength_a"])):
        wavelength_a = region["wavelength_a"][start:stop]
        ranked = sorted(_within(own, wavelength_a), key=lambda line: -line.tau)
        names = list(dict.fromkeys(line.transition for line in ranked))
        label = " + ".join(names[:2]) + (f" + {len(names) - 2} more" if len(names) > 2 else "")
        # A config names a region after its transitions; any other name is the user's own.
        if region["name"] and not any(line.transition in region["name"] for line in lines):
            label = f"{label} ({short(region['name'], 24)})" if label else short(region["name"])
        anchor = ranked[0] if ranked else None
        panels.append(
            Panel(
                region,
                slice(start, stop),
                _within(lines, wavelength_a),
                anchor,
                len(names) > 1,
                label or f"region {number}",
            )
        )
    return panels


def _told_apart(panels: list[Panel]) -> list[Panel]:
    """Where several spectra cover one transition, each panel names its own."""
    counts = Counter(label for label, _ in {(p.label, p.region["spectrum"]) for p in panels})
    return [
        replace(p, label=f"{p.label}, {short(p.region['spectrum'].rpartition('/')[2], 22)}")
        if counts[p.label] > 1
        else p
        for p in panels
    ]


def _paged(whole: Sheet, most: int) -> list[Sheet]:
    count = len(whole.panels)
    size = math.ceil(count / math.ceil(count / most)) if count else 1
    size += size % 2 if count > most else 0  # full rows, in two columns
    return [replace(whole, panels=whole.panels[first : first + size]) for first in range(0, count, size)]


def _order(panel: Panel) -> tuple[bool, str, float]:
    """By ion and wavelength. Blends go last, as they need a wider axis."""
    assert panel.anchor
    return panel.is_blend, panel.anchor.transition.rpartition(" ")[0], panel.anchor.rest_a


def sheets_of(data: dict[str, Any]) -> list[Sheet]:
    """Each absorber's velocity stack, and then whatever has no place in one."""
    systems, panels = find_systems(data), []
    for number, region in enumerate(data["regions"], 1):
        panels += _panels_of(region, number, _lines_in(region, data["components"]["z"], systems))
    panels = _told_apart(panels)
    sheets, rest = [], [panel for panel in panels if panel.anchor is None]
    for index, redshift in enumerate(systems.redshifts):
        own = Sheet(sorted((p for p in panels if p.anchor and p.anchor.system == index), key=_order), redshift)
        if not own.panels:
            continue
        widths = np.ptp(own.ends(), axis=1)
        fits = widths <= TOO_WIDE * np.median(widths)
        rest += itertools.compress(own.panels, ~fits)
        sheets += _paged(Sheet(list(itertools.compress(own.panels, fits)), redshift), MOST_VELOCITY_PANELS)
    return sheets + _paged(Sheet(sorted(rest, key=lambda p: p.wavelength_a[0]), None), MOST_WAVELENGTH_PANELS)

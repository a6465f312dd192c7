"""The component table: one row for each ion in each cloud."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcvp.results.hdf5 import Result
from hpcvp.results.report.page import Table
from hpcvp.results.report.systems import NO_SYSTEM, find_systems, velocity_kms
from hpcvp.results.text import decimals_for, is_marginalised

NOT_MIXED, NOT_REQUIRED, PRIOR_LIMIT = "not mixed", "not required", "prior limit"
MEANINGS = {
    NOT_MIXED: "the chains disagree on it or drew it too few times, so do not quote it",
    NOT_REQUIRED: "it is too faint to detect in many draws",
    PRIOR_LIMIT: "a limit of the prior shapes it",
}
FIXED_DECIMALS = {"z": 7, "v_kms": 2, "b_kms": 2, "log_n": 3}
HEADINGS = {"z": "z", "v_kms": "v (km/s)", "b_kms": "b (km/s)", "log_n": "log N (cm⁻²)"}
CAPTION = "Posterior medians and 68% intervals of each ion's own values, after ties. A value with no interval is fixed."
ONE_DRAW_CAPTION = (
    "Each ion's own values in one representative draw. Other draws have other clouds, so these are not measurements "
    "and have no errors. Quote the total columns."
)


@dataclass(frozen=True)
class Estimate:
    q16: float
    median: float
    q84: float
    best_fit: float

    def digits(self, key: str) -> tuple[str, str, str]:
        """The median and its distances up and down, as text. A fixed value has no distances, nor has one draw."""
        up, down = self.q84 - self.median, self.median - self.q16
        if not up + down > 0:
            return f"{self.median:z.{FIXED_DECIMALS[key]}f}", "", ""
        places = decimals_for(up + down)
        return f"{self.median:z.{places}f}", f"{up:.{places}f}", f"{down:.{places}f}"


@dataclass(frozen=True)
class ComponentRow:
    number: int  # as on the stack's ticks
    name: str  # of its cloud's redshift parameter
    ion: str
    zero_z: float | None  # its absorber's zero of velocity; None for a forest line
    values: dict[str, Estimate]  # by the keys of HEADINGS; a forest line has no velocity
    flags: list[str]
    is_one_draw: bool = False  # of a marginalised run, whose clouds have no posteriors of their own

    @property
    def is_quotable(self) -> bool:
        return NOT_MIXED not in self.flags and NOT_REQUIRED not in self.flags


def _flags(summary: dict[str, Any], z_name: str, depends_on: list[str]) -> list[str]:
    holds = {
        NOT_MIXED: any(name in summary["unmixed"] for name in depends_on),
        NOT_REQUIRED: z_name in summary["unneeded_components"],
        PRIOR_LIMIT: any(name in summary["prior_limited"] for name in depends_on),
    }
    return [flag for flag, is_so in holds.items() if is_so]


def component_rows(result: Result) -> list[ComponentRow]:
    stored, systems, rows = result.data["components"], find_systems(result.data), []
    for i in np.argsort(systems.cloud_numbers, kind="stable"):
        points = {key: np.append(stored[f"{key}_quantiles"][i], stored[key][i]) for key in ("z", "b_kms", "log_n")}
        zero_z = None if systems.of_component[i] == NO_SYSTEM else systems.redshifts[systems.of_component[i]]
        if zero_z is not None:
            points["v_kms"] = velocity_kms(points["z"], zero_z)
        values = {key: Estimate(*four.tolist()) for key, four in points.items()}
        name = stored["z_name"][i]
        flags = _flags(result.summary, name, stored["depends_on"][i].split())
        number = int(systems.cloud_numbers[i])
        rows.append(
            ComponentRow(number, name, stored["ion"][i], zero_z, values, flags, is_marginalised(result.summary))
        )
    return rows


def values_note(rows: list[ComponentRow]) -> str:
    return ONE_DRAW_CAPTION if any(row.is_one_draw for row in rows) else CAPTION


def velocity_note(rows: list[ComponentRow]) -> str:
    firsts = {row.zero_z: row.number for row in reversed(rows) if row.zero_z is not None}
    if len(firsts) == 1:
        return f"Velocities are from z = {next(iter(firsts)):.6f}."
    zeros = [f"z = {z:.6f} (number {first} onward)" for z, first in reversed(firsts.items())]
    return f"Velocities are from {', '.join(zeros)}." if zeros else ""


def _cell(row: ComponentRow, key: str) -> str:
    median, up, down = row.values[key].digits(key) if key in row.values else ("", "", "")
    return median if not up else f"{median} ± {up}" if up == down else f"{median} +{up} −{down}"


def component_table(rows: list[ComponentRow]) -> Table:
    cells = [
        [str(row.number), row.name, row.ion, *(_cell(row, key) for key in HEADINGS), ", ".join(row.flags)]
        for row in rows
    ]
    meanings = [
        f"{flag.capitalize()}: {text}." for flag, text in MEANINGS.items() if any(flag in r.flags for r in rows)
    ]
    caption = " ".join([values_note(rows), velocity_note(rows), *meanings])
    header = ["No.", "cloud", "ion", *HEADINGS.values(), "flags"]
    return Table(header, cells, caption, (0, 3, 4, 5, 6), [not row.is_quotable for row in rows])

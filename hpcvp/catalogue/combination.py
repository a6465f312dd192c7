"""One number from a table of absorbers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.catalogue import estimates, ledger, sky
from hpcvp.catalogue.measurements import HEADINGS, MU, Measurement, category, choose_columns, select
from hpcvp.catalogue.table import current_table
from hpcvp.errors import InputError
from hpcvp.formats.tables import Table, column_name, read_table

UNLIKELY, SCATTERED = 0.01, "The values scatter more than their errors allow, so this error is too small."
FLAGS = {
    "poor_fit": "have χ²/ndf well above 1, so their errors may be too small",
    "prior_limited": "are shaped by a prior limit, so their errors are not the data's alone",
    "several_labels": "measure the constant under further labels too, which only their own summaries show",
    "simulated": "come from simulated data",
}


def _arrays(kept: Sequence[Measurement]) -> tuple[Floats, Floats]:
    return np.array([m.value_ppm for m in kept]), np.array([m.error_ppm for m in kept])


def _cells(table: Table, kept: Sequence[Measurement], column: str) -> list[str]:
    return [table.text(m.row, column).lower() if table.find(column) else "" for m in kept]


def _constant(table: Table, kept: Sequence[Measurement], value: str) -> str:
    # The optimiser's and the quantiles' columns describe whichever constant each row measures.
    named = set(_cells(table, kept, "constant")) if value not in ("dalpha_ppm", *MU) else set()
    if len(named) > 1:
        raise InputError(f"{table.path}: {value!r} mixes Δα/α and Δμ/μ. Add --where constant=dalpha_ppm.")
    return "dmu_ppm" if value in MU or named == {"dmu_ppm"} else "dalpha_ppm"


def _dipole(table: Table, kept: Sequence[Measurement], fit_scatter: bool) -> tuple[dict[str, Any] | None, list[str]]:
    placed = [m for m in kept if m.position]
    if not placed:
        return None, []
    positions = np.array([m.position for m in placed])
    fit = estimates.dipole(*_arrays(placed), positions, fit_scatter)
    if fit is None:
        return None, [f"No dipole is fitted: it needs {estimates.LEAST_SIGHT_LINES} sight lines spread over the sky."]
    if positions[:, 0].max() <= 24 and (ra := table.find(*sky.RA)) and not sky.unit_of(table, ra):
        return None, ["No dipole is fitted: every ra is below 24. Head the column `ra (h)` or `ra (deg)`."]
    missing = len(kept) - len(placed)
    return fit, [f"The dipole leaves out {missing} row(s) with no coordinates."] if missing else []


def _cautions(table: Table, kept: Sequence[Measurement], mean: dict[str, Any]) -> list[str]:
    notes = []
    if unconverged := _cells(table, kept, "status").count(ledger.NOT_CONVERGED):
        notes.append(f"{unconverged} row(s) have NOT CONVERGED; do not quote this result.")
    if mean["dof"] and mean["p_value"] < UNLIKELY and mean["extra_scatter_ppm"] is None:
        notes.append(f"{SCATTERED} Try --fit-scatter.")
    if repeated := len(kept) - len({m.row.cells for m in kept}):
        notes.append(f"{repeated} row(s) repeat an earlier one exactly, and count twice.")
    if warned := sum(map(bool, _cells(table, kept, "warnings"))):
        notes.append(f"{warned} row(s) have warnings on their input; read the column `warnings`.")
    if {"true", "false"} <= set(_cells(table, kept, "marginalised")):
        notes.append("Some rows are marginalised and some are as written. Compare them with --by marginalised.")
    counts = {meaning: _cells(table, kept, flag).count("true") for flag, meaning in FLAGS.items()}
    return notes + [f"{count} row(s) {meaning}." for meaning, count in counts.items() if count]


def _read(source: Path, expect: Sequence[str]) -> Table:
    """A catalogue's own table lags behind its runs, and a killed job leaves it so."""
    if ledger.is_catalogue(source) and (source / ledger.RUNS).is_dir():
        return current_table(source)
    return read_table(source / ledger.TABLE if source.is_dir() else source, expect)


def _groups(table: Table, kept: Sequence[Measurement], by: str) -> dict[str, list[Measurement]]:
    """Each group is named by its first cell."""
    column = table.require(column_name(by))
    names: dict[str | float, str] = {}
    groups: dict[str, list[Measurement]] = {}
    for measurement in kept:
        cell = table.text(measurement.row, column)
        groups.setdefault(names.setdefault(category(cell), cell), []).append(measurement)
    return groups


def combine(
    source: str | Path,
    *,
    value: str | None = None,
    error: str | None = None,
    unit: str | None = None,
    where: Sequence[str] = (),
    by: str | None = None,
    add_scatter: Sequence[str] = (),
    fit_scatter: bool = False,
    include_unconverged: bool = False,
) -> dict[str, Any]:
    """The weighted mean of a table or of a catalogue's folder: `mean_ppm`, `error_ppm`, `chi2`, `dipole` and more.

    The arguments are the options of `hpcvp combine`.
    """
    table = _read(Path(source), [*HEADINGS, *(column_name(name) for name in (value, error) if name)])
    path = table.path
    columns = choose_columns(table, value, error, unit)
    kept, left_out = select(table, columns, where, add_scatter, include_unconverged)
    if not kept:
        counts = ", ".join(f"{count} {reason}" for reason, count in left_out.items()) or "it has none"
        advice = " ".join(["Finish the runs, or relax the selection.", *table.notes])
        raise InputError(f"{path}: no row is left to combine ({counts}). {advice}")
    blinded = {cell == "true" for cell in _cells(table, kept, "blinded")}
    if len(blinded) > 1:
        raise InputError(f"{path}: mixes blinded and unblinded rows. Unblind their runs, or add --where blinded=false.")
    groups = _groups(table, kept, by) if by else {}
    mean = estimates.weighted_mean(*_arrays(kept), fit_scatter)
    dipole, notes = _dipole(table, kept, fit_scatter)
    return mean | {
        "constant": _constant(table, kept, columns.value),
        "columns": [columns.value, columns.error],
        "blinded": blinded.pop(),
        "left_out": left_out,
        "subsets": {name: estimates.weighted_mean(*_arrays(groups[name]), fit_scatter) for name in sorted(groups)},
        "dipole": dipole,
        "notes": _cautions(table, kept, mean) + notes + table.notes,
    }

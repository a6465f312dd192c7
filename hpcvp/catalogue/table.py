"""The output table, built from the absorbers' own summaries."""

import csv
import io
from pathlib import Path
from typing import Any

from hpcvp.catalogue import ledger
from hpcvp.errors import InputError
from hpcvp.files import write_atomically
from hpcvp.formats.layout import is_numeric
from hpcvp.formats.tables import Table, column_name, parse_table
from hpcvp.results.folder import read_summary
from hpcvp.results.text import is_constant, is_marginalised
from hpcvp.symbols import SYMBOLS

OF_CONSTANT = {"error_ppm": "sd", "optimiser_ppm": "optimiser", "optimiser_error_ppm": "optimiser_error"}
OF_CONSTANT |= {"q16_ppm": "q16", "q84_ppm": "q84", "is_gaussian": "is_gaussian"}
OF_CONSTANT |= {"rhat": "rhat", "ess": "ess", "mcse": "mcse"}
OF_RUN = ("delta_chi2", "start_is_best_minimum", "reduced_chi2", "poor_fit", "free_parameters", "pixels", "seconds")
OF_RUN += ("simulated", "blinded")  # type: ignore[assignment]
COLUMNS = (
    *("name", "status", "dalpha_ppm", *OF_CONSTANT, "prior_limited", "constant", "dmu_ppm", "dmu_error_ppm"),
    *(*OF_RUN, "redshift", "ra", "dec", "folder", "reason", "several_labels", "marginalised", "warnings"),
    *("detected_clouds", "noise_scale"),
)
UNSAFE_STARTS = ("=", "+", "-", "@")  # a spreadsheet would run the cell


def _marginalised_cells(summary: dict[str, Any]) -> dict[str, Any]:
    """The posterior has its own clouds and noise, so a poor fit of the written model says nothing of its error."""
    scales = [row["mean"] for name, row in summary["parameters"].items() if name.startswith("noise_scale")]
    detected = summary["derived"]["detected_clouds"]["median"]
    return {"poor_fit": None, "detected_clouds": detected, "noise_scale": max(scales)}


def _results(summary: dict[str, Any]) -> dict[str, Any]:
    parameters = summary["parameters"]
    cells = {key: summary[key] for key in (*OF_RUN, "redshift")}
    cells |= {"status": ledger.CONVERGED if summary["converged"] else ledger.NOT_CONVERGED}
    cells |= {"reason": " ".join(summary["reasons"])}
    cells |= {"marginalised": is_marginalised(summary), "warnings": " ".join(summary.get("warnings", ()))}
    if is_marginalised(summary):
        cells |= _marginalised_cells(summary)
    constants = [name for name in SYMBOLS if name in parameters]
    cells |= {name: parameters[name]["mean"] for name in constants}
    if "dmu_ppm" in constants:
        cells["dmu_error_ppm"] = parameters["dmu_ppm"]["sd"]
    if constants:
        first = parameters[constants[0]]
        cells |= {column: first[key] for column, key in OF_CONSTANT.items()}
        cells |= {"constant": constants[0], "prior_limited": bool(first["limits_reached"])}
        cells["several_labels"] = sum(map(is_constant, parameters.values())) > len(constants)
    return cells


def _row(out: Path, item: ledger.Item) -> dict[str, Any]:
    status, reason = ledger.standing(out, item)
    row: dict[str, Any] = dict.fromkeys(COLUMNS) | {"name": item.name, "status": status, "reason": reason}
    row |= {"folder": item.folder, "ra": item.ra, "dec": item.dec}
    if status in (*ledger.FINISHED, ledger.UNLISTED):
        try:
            row |= _results(read_summary(out / item.folder))
            row |= {} if item.listed else {"status": status, "reason": reason}
        except InputError as error:
            row |= {"status": ledger.FAILED, "reason": str(error)}
    return row | {f"input_{key}" if column_name(key) in COLUMNS else key: cell for key, cell in item.carried.items()}


def read_catalogue(out: str | Path) -> list[dict[str, Any]]:
    """The rows of a catalogue's table as they stand now, with None for an empty cell."""
    rows = [_row(Path(out), item) for item in ledger.read_items(Path(out))]
    empty = dict.fromkeys(column for row in rows for column in row)  # an earlier table may have had other columns
    return [empty | row for row in rows]


def _cell(value: Any) -> str | float:
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    if not isinstance(value, str):
        return value
    text = " ".join(value.splitlines()).strip()
    return f"'{text}" if text.startswith(UNSAFE_STARTS) and not is_numeric(text) else text


def _as_csv(rows: list[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(_cell, rows[0]))
    # All text is quoted, so that no reader can take a semicolon in a reason for the delimiter.
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, r.values()) for r in rows)
    return text.getvalue().encode()


def current_table(out: Path) -> Table:
    """What `write_table` would write now."""
    return parse_table(_as_csv(read_catalogue(out)).decode(), out / ledger.TABLE, COLUMNS)


def write_table(out: Path) -> list[dict[str, Any]]:
    """Any worker may call this at any time. Each looks again after writing, so the last leaves nothing stale."""
    written = None
    while (content := _as_csv(rows := read_catalogue(out))) != written:
        write_atomically(out / ledger.TABLE, written := content)
    return rows

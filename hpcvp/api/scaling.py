"""A scaling test of this machine."""

import csv
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpcvp.cluster.allocation import available_cores
from hpcvp.errors import InputError
from hpcvp.files import refuse_foreign
from hpcvp.results.report.style import styled
from hpcvp.scaling.cases import Case, plan
from hpcvp.scaling.figure import scaling_figure
from hpcvp.scaling.measuring import measure

TABLE, FIGURE = "scaling.csv", "scaling.png"


def _write_table(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def measure_scaling(
    out: str | Path,
    max_ranks: int | None = None,
    seconds: float | None = None,
    quick: bool = False,
    progress: Callable[[dict[str, Any]], None] | None = None,
) -> list[dict[str, Any]]:
    """Time runs on simulated absorbers, and write `scaling.csv` and `scaling.png` to `out`. Returns the rows."""
    out, rows = Path(out), []
    if (out / TABLE).exists():
        raise InputError(f"{out}: holds a {TABLE} already, which is left as it is. Choose another --out.")
    refuse_foreign(out / FIGURE)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot write there ({error.strerror}). Choose another --out.") from error
    measured: dict[Case, dict[str, Any]] = {}
    for case in plan(max_ranks or available_cores(), quick):
        run = replace(case, series="")
        if run not in measured:
            # Inside `out`, since other nodes cannot see this one's temporary folder. A failed run's log stays.
            folder = Path(tempfile.mkdtemp(prefix="run-", dir=out))
            measured[run] = measure(run, folder, seconds or (1.0 if quick else 30.0))
            shutil.rmtree(folder)
        rows.append(measured[run] | {"series": case.series})
        _write_table(out / TABLE, rows)  # each time, so that a failed case or a time limit loses no other
        if progress:
            progress(rows[-1])
    with styled():
        scaling_figure(rows).savefig(out / FIGURE, dpi=150)
    return rows

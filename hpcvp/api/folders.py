"""The state of a run's or a catalogue's folder, and unblinding it. Neither needs MPI."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hpcvp.catalogue import ledger
from hpcvp.errors import InputError
from hpcvp.results import blinding
from hpcvp.results.folder import ASSETS, PAGE, STATUS, read_json
from hpcvp.results.lock import live_owner, locked

JOB_SCRIPT = "job.sh"
REPORT, BLINDED_REPORT = (PAGE, ASSETS), "report-while-blinded"


def _run_status(folder: Path) -> dict[str, Any]:
    owner = live_owner(folder)
    if (folder / STATUS).exists() or not (owner or (folder / JOB_SCRIPT).exists()):
        found = read_json(folder / STATUS, "Name the --out folder of a run or a catalogue that has started.")
    else:
        found = {"name": folder.name, "state": ledger.PENDING}
    if owner or found["state"] == ledger.RUNNING:  # a killed run could not say that it had stopped
        found["state"] = ledger.RUNNING if owner else ledger.STOPPED
    return found | {"kind": "run", "owner": owner}


def _catalogue_status(folder: Path) -> dict[str, Any]:
    rows = []
    for item in ledger.read_items(folder):
        state, reason = ledger.standing(folder, item)
        is_under_way = state in (ledger.RUNNING, ledger.STOPPED) and (folder / item.folder / STATUS).exists()
        progress = _run_status(folder / item.folder) if is_under_way else None
        rows.append({"name": item.name, "status": state, "reason": reason, "folder": item.folder, "run": progress})
    counts = ledger.tally(rows)
    unfinished = ledger.STOPPED if counts[ledger.STOPPED] or counts[ledger.PENDING] else "finished"
    state = ledger.RUNNING if counts[ledger.RUNNING] else unfinished
    return {"kind": "catalogue", "name": folder.name, "state": state, "counts": counts, "absorbers": rows}


def status(out: str | Path) -> dict[str, Any]:
    """How far a run or a catalogue has got. This only reads, so it is safe while they go on."""
    folder = Path(out).resolve()
    found = _catalogue_status(folder) if ledger.is_catalogue(folder) else _run_status(folder)
    return found | {"blinded": blinding.is_blinded(folder)}


def _retire_report(folder: Path) -> None:
    for name in REPORT:
        if (folder / name).exists():
            (folder / BLINDED_REPORT).mkdir(exist_ok=True)
            shutil.rmtree(folder / BLINDED_REPORT / name, ignore_errors=True)
            (folder / name).replace(folder / BLINDED_REPORT / name)


def unblind(out: str | Path) -> float:
    """Put the true results of a run or a catalogue in place of the blinded ones. Returns the offset in ppm."""
    from hpcvp.catalogue.table import write_table

    folder = Path(out).resolve()
    if not blinding.is_blinded(folder):
        raise InputError(f"{out}: not blinded, so there is nothing to do.")
    if folder.parent.name == ledger.RUNS and ledger.is_catalogue(folder.parent.parent):
        raise InputError(f"{out}: shares its offset with its catalogue. Unblind {folder.parent.parent} as a whole.")
    with ExitStack() as held:
        if ledger.is_catalogue(folder):
            held.enter_context(locked(folder / ledger.CLAIMS))
            runs = [run for run in sorted(folder.glob(f"{ledger.RUNS}/*")) if run.is_dir()]
            claims = (folder / ledger.CLAIMS / ledger.RUNS / run.name for run in runs)
            if owner := next(filter(None, map(live_owner, (*runs, *claims))), None):
                raise InputError(f"{out}: in use by {owner}. Wait for it to end, and then unblind.")
            for run in filter(blinding.is_blinded, runs):
                blinding.unseal(run, _retire_report)
            write_table(folder)
        return blinding.unseal(folder, _retire_report)  # last, so that an interrupted unblinding can be run again

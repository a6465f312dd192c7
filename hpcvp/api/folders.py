"""The state of a run's or a catalogue's folder, and unblinding it. Neither needs MPI."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from hpcvp.catalogue import ledger
from hpcvp.errors import InputError
from hpcvp.files import is_foreign
from hpcvp.results import blinding
from hpcvp.results.folder import ASSETS, PAGE, PAGE_MARK, STATUS, STATUS_MARK, WRITTEN, read_json, written_assets
from hpcvp.results.lock import live_owner, locked

JOB_SCRIPT = "job.sh"
BLINDED_REPORT = "report-while-blinded"


def _run_status(folder: Path) -> dict[str, Any]:
    owner = live_owner(folder)
    if is_foreign(folder / STATUS, STATUS_MARK):
        raise InputError(f"{folder / STATUS}: hpcvp did not write this. Name the --out folder of a run or a catalogue.")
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
    page = [] if is_foreign(folder / PAGE, PAGE_MARK) else [folder / PAGE]
    for path in (*page, *written_assets(folder), folder / ASSETS / WRITTEN):
        if path.exists():
            retired = folder / BLINDED_REPORT / path.relative_to(folder)
            retired.parent.mkdir(parents=True, exist_ok=True)
            path.replace(retired)
    with suppress(OSError):  # it stays if it holds files of the user's
        (folder / ASSETS).rmdir()


def unblind(out: str | Path) -> float:
    """Put the true results of a run or a catalogue in place of the blinded ones. Returns the offset in ppm."""
    from hpcvp.catalogue.table import write_table

    folder = Path(out).resolve()
    if ledger.offset_of(folder) is None:
        raise InputError(f"{out}: not blinded, so there is nothing to do.")
    if folder.parent.name == ledger.RUNS and ledger.is_catalogue(folder.parent.parent):
        raise InputError(f"{out}: shares its offset with its catalogue. Unblind {folder.parent.parent} as a whole.")
    with ExitStack() as held:
        if ledger.is_catalogue(folder):
            held.enter_context(locked(folder / ledger.CLAIMS))
            runs = ledger.run_folders(folder)
            claims = (folder / ledger.CLAIMS / ledger.RUNS / run.name for run in runs)
            if owner := next(filter(None, map(live_owner, (*runs, *claims))), None):
                raise InputError(f"{out}: in use by {owner}. Wait for it to end, and then unblind.")
            sealed = [run for run in runs if blinding.offset_of(run) is not None]  # refuses before any is changed
            for run in sealed:
                blinding.unseal(run, _retire_report)
            write_table(folder)
        return blinding.unseal(folder, _retire_report)  # last, so that an interrupted unblinding can be run again

"""A catalogue's folder: what is to be done, who is doing it, and what came of it.

No process is in charge. A worker claims an absorber with a lock that lapses if it dies, so the same files serve the
ranks of one job, the tasks of an array, and a later attempt.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hpcvp.errors import InputError
from hpcvp.files import bears, write_json
from hpcvp.results import blinding
from hpcvp.results.folder import SUMMARY, read_json
from hpcvp.results.lock import live_owner

MANIFEST, TABLE, RUNS, CLAIMS, OUTCOME = "catalogue.json", "catalogue.csv", "runs", ".claims", "outcome.json"
CONVERGED, NOT_CONVERGED, FAILED = "converged", "not converged", "failed"
RUNNING, STOPPED, PENDING = "running", "stopped", "pending"
UNLISTED = "unlisted"
FINISHED = (CONVERGED, NOT_CONVERGED)
MANIFEST_MARK = '"carried": {'


@dataclass(frozen=True)
class Item:
    """One absorber, as the latest launch found it."""

    name: str
    folder: str  # relative to the catalogue's
    ra: float | None
    dec: float | None
    carried: dict[str, str]
    key: str = ""  # a hash of its data, model, priors and settings
    size: float = 0.0  # the cost of a step, in arbitrary units
    max_time: float | None = None
    error: str = ""  # why it cannot be read
    listed: bool = True  # False: only an earlier table had it


@dataclass(frozen=True)
class Outcome:
    """The latest attempt at one absorber."""

    status: str = PENDING
    key: str = ""
    launch: str = ""
    reason: str = ""
    deaths: int = 0  # attempts in a row that ended without a word
    busy_seconds: float = 0.0


def is_catalogue(out: Path) -> bool:
    return bears(out / MANIFEST, MANIFEST_MARK)


def run_folders(out: Path) -> list[Path]:
    return [run for run in sorted(out.glob(f"{RUNS}/*")) if run.is_dir()]


def offset_of(out: Path) -> float | None:
    """As `blinding.offset_of`. A catalogue is blinded if its runs are, whatever a copy has left out."""
    offset_ppm = blinding.offset_of(out)
    if offset_ppm is None and is_catalogue(out) and any(map(blinding.is_blinded, run_folders(out))):
        raise blinding.lost_key(out)
    return offset_ppm


def _manifest(out: Path) -> dict[str, Any]:
    return read_json(out / MANIFEST, "Name the --out folder of a catalogue.")


def write_items(out: Path, items: list[Item], notes: Sequence[str] = ()) -> None:
    """The absorbers of earlier tables stay on record, so that no finished one drops out of sight."""
    earlier = [Item(**item) for item in _manifest(out)["absorbers"]] if is_catalogue(out) else []
    folders = {item.folder for item in items}
    unlisted = [replace(item, listed=False) for item in earlier if item.folder not in folders]
    write_json(out / MANIFEST, {"absorbers": [asdict(item) for item in (*items, *unlisted)], "notes": list(notes)})


def read_items(out: Path) -> list[Item]:
    """Those of the latest table, and the finished ones of earlier tables."""
    items = [Item(**item) for item in _manifest(out)["absorbers"]]
    return [item for item in items if item.listed or _progress(out, item)[0] in FINISHED]


def read_notes(out: Path) -> list[str]:
    """What the reader of the latest table noticed."""
    return list(_manifest(out).get("notes", ()))


def claim_of(out: Path, item: Item) -> Path:
    return out / CLAIMS / item.folder


def write_outcome(out: Path, item: Item, outcome: Outcome) -> None:
    write_json(out / item.folder / OUTCOME, asdict(outcome))


def read_outcome(out: Path, item: Item) -> Outcome:
    try:
        return Outcome(**read_json(out / item.folder / OUTCOME, ""))
    except (InputError, TypeError):  # the run's own files decide what is left to do
        return Outcome()


def standing(out: Path, item: Item) -> tuple[str, str]:
    """An absorber's status and the reason for it. A result for other inputs or settings does not count."""
    status, reason = _progress(out, item)
    if item.listed:
        return status, reason
    return UNLISTED, (
        f"It is finished ({status}) but no longer in the input table, so no mean includes it. "
        "List it again to count it, or remove its folder to drop it."
    )


def _progress(out: Path, item: Item) -> tuple[str, str]:
    if item.error:
        return FAILED, item.error
    outcome = read_outcome(out, item)
    if outcome.key != item.key:
        return PENDING, ""
    if outcome.status == RUNNING and not live_owner(claim_of(out, item)):
        return STOPPED, "Its process was killed, or its node failed. The same command goes on with it."
    if outcome.status in FINISHED and not (out / item.folder / SUMMARY).exists():
        return PENDING, ""
    return outcome.status, outcome.reason


def tally(rows: list[dict[str, Any]]) -> dict[str, int]:
    statuses = [row["status"] for row in rows]
    counts = {status: statuses.count(status) for status in (*FINISHED, FAILED, RUNNING, STOPPED, PENDING)}
    return counts | ({UNLISTED: statuses.count(UNLISTED)} if UNLISTED in statuses else {})

"""A catalogue's folder: what is to be done, who is doing it, and what came of it.

No process is in charge. A worker claims an absorber with a lock that lapses if it dies, so the same files serve the
ranks of one job, the tasks of an array, and a later attempt.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hpcvp.errors import InputError
from hpcvp.files import write_json
from hpcvp.results.folder import SUMMARY, read_json
from hpcvp.results.lock import live_owner

MANIFEST, TABLE, RUNS, CLAIMS, OUTCOME = "catalogue.json", "catalogue.csv", "runs", ".claims", "outcome.json"
CONVERGED, NOT_CONVERGED, FAILED = "converged", "not converged", "failed"
RUNNING, STOPPED, PENDING = "running", "stopped", "pending"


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
    return (out / MANIFEST).exists()


def write_items(out: Path, items: list[Item]) -> None:
    write_json(out / MANIFEST, {"absorbers": [asdict(item) for item in items]})


def read_items(out: Path) -> list[Item]:
    return [Item(**item) for item in read_json(out / MANIFEST, "Name the --out folder of a catalogue.")["absorbers"]]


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
    if item.error:
        return FAILED, item.error
    outcome = read_outcome(out, item)
    if outcome.key != item.key:
        return PENDING, ""
    if outcome.status == RUNNING and not live_owner(claim_of(out, item)):
        return STOPPED, "Its process was killed, or its node failed. The same command goes on with it."
    if outcome.status in (CONVERGED, NOT_CONVERGED) and not (out / item.folder / SUMMARY).exists():
        return PENDING, ""
    return outcome.status, outcome.reason


def tally(rows: list[dict[str, Any]]) -> dict[str, int]:
    statuses = [row["status"] for row in rows]
    return {status: statuses.count(status) for status in (CONVERGED, NOT_CONVERGED, FAILED, RUNNING, STOPPED, PENDING)}

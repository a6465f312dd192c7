"""A group of ranks working through a catalogue."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hpcvp.catalogue import ledger
from hpcvp.catalogue.ledger import Item, Outcome
from hpcvp.catalogue.table import write_table
from hpcvp.ensemble.signals import stop_if_asked, stop_requested
from hpcvp.ensemble.world import RankError, World
from hpcvp.errors import CannotWrite, InputError, Interrupted
from hpcvp.results.lock import FolderInUse, live_owner, locked, shows_life

SUSPECT_DEATHS = 2
TABLE_SECONDS, TABLE_COST = 10.0, 100  # rewriting the table takes at most a hundredth of the time
Announce = Callable[[str, str, str], None]  # takes an absorber's name, its status and the reason


def reason_for(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    detail = str(error).strip().splitlines()[-1] if isinstance(error, RankError) else repr(error)
    return f"Unexpected error: {detail}. `hpcvp run` on this model shows more."


def is_due(out: Path, item: Item, launch: str) -> bool:
    """A failure is tried again by a later launch, since its cause may have gone, but not by this one."""
    status = ledger.standing(out, item)[0]
    if status == ledger.FAILED:
        return not item.error and ledger.read_outcome(out, item).launch != launch
    return status not in ledger.FINISHED


def queue_of(out: Path, items: list[Item], launch: str) -> list[Item]:
    """Largest first. One that keeps killing its process, say by using up the memory, goes last and stops no other."""
    due = [item for item in items if is_due(out, item, launch)]
    return sorted(due, key=lambda item: (ledger.read_outcome(out, item).deaths >= SUSPECT_DEATHS, -item.size))


@dataclass
class Worker:
    out: Path
    group: World
    launch: str
    sample: Callable[[Item], dict[str, Any]]  # runs one absorber on the group, and returns its summary
    announce: Announce
    next_table: float = 0.0

    def work_through(self, queue: list[Item], *, patient: bool) -> None:
        """Do each absorber that no one else has. `patient` waits until an owner has shown that it is alive."""
        since = time.time() if patient else None
        for item in queue:
            with ExitStack() as claim:
                if self.group.on_root(lambda: self._take(item, claim, since)):  # noqa: B023 - called at once
                    self._do(item)

    def _take(self, item: Item, claim: ExitStack, since: float | None) -> bool:
        stop_if_asked()
        folders = (ledger.claim_of(self.out, item), self.out / item.folder)
        if any(shows_life(folder, since, stop_requested) if since else live_owner(folder) for folder in folders):
            return False
        with suppress(FolderInUse):
            if is_due(self.out, item, self.launch):
                claim.enter_context(locked(folders[0], 0))
                return is_due(self.out, item, self.launch) and self._begin(item)  # another may have just finished it
        return False

    def _begin(self, item: Item) -> bool:
        before = ledger.read_outcome(self.out, item)
        deaths = before.deaths + 1 if before.status == ledger.RUNNING else 0
        with locked(self.out / item.folder, 0):
            ledger.write_outcome(self.out, item, Outcome(ledger.RUNNING, item.key, self.launch, deaths=deaths))
        return True

    def _do(self, item: Item) -> None:
        began, outcome = time.monotonic(), Outcome(ledger.FAILED, item.key, self.launch)
        try:
            outcome = replace(
                outcome, status=ledger.CONVERGED if self.sample(item)["converged"] else ledger.NOT_CONVERGED
            )
        except FolderInUse:
            return  # of two that took over one lapsed claim, the other has won
        except Interrupted:
            self.group.on_root(lambda: self._record(item, replace(outcome, status=ledger.STOPPED)))
            raise
        except CannotWrite:
            raise  # the next absorber would fare no better
        except Exception as error:
            if self.group.size > 1 and not isinstance(error, InputError | RankError):
                raise  # only this rank has it, and its group is waiting elsewhere
            outcome = replace(outcome, reason=reason_for(error))
        self.group.on_root(lambda: self._record(item, replace(outcome, busy_seconds=time.monotonic() - began)))

    def _record(self, item: Item, outcome: Outcome) -> None:
        ledger.write_outcome(self.out, item, outcome)
        self.announce(item.name, outcome.status, outcome.reason)
        if (began := time.monotonic()) > self.next_table:
            write_table(self.out)
            self.next_table = began + max(TABLE_SECONDS, TABLE_COST * (time.monotonic() - began))

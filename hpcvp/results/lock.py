"""The lock that gives a folder one writer."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hpcvp.errors import CannotWrite, InputError
from hpcvp.files import foreign_file

LOCK = ".lock"
LOCK_START = b'{"host": '
HEARTBEAT_SECONDS, STALE_SECONDS, PATIENCE_SECONDS = 10.0, 120.0, 2.0


class FolderInUse(InputError):
    """Another job is writing to the folder."""


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        status = Path(f"/proc/{pid}/stat")
        return not (status.exists() and status.read_text().rpartition(")")[2].split()[0] == "Z")
    except PermissionError:
        return True
    except OSError:
        return False


def _this_job() -> dict[str, str]:
    return {"job": os.environ.get("SLURM_JOB_ID", ""), "restart": os.environ.get("SLURM_RESTART_COUNT", "0")}


def _is_users_file(path: Path) -> bool:
    """A lock that is being written, or that a crash or a full disk cut short, still begins as every lock does."""
    try:
        return not LOCK_START.startswith(path.read_bytes()[: len(LOCK_START)].rstrip(b"\0"))
    except OSError:
        return False


def live_owner(folder: Path) -> str | None:
    """Who is writing to the folder now, if anyone. This never relies on flock, which Lustre and NFS may lack."""
    if _is_users_file(folder / LOCK):
        return None
    try:
        age = time.time() - (folder / LOCK).stat().st_mtime
    except OSError:
        return None
    try:
        owner, job = json.loads((folder / LOCK).read_text()), _this_job()
    except FileNotFoundError:
        return None
    except OSError:
        return "a process whose lock cannot be read" if age < STALE_SECONDS else None
    except ValueError:  # being written, or cut short by a kill or a full disk
        return "a process that is just starting" if age < PATIENCE_SECONDS / 2 else None
    requeued = owner["job"] and owner["job"] == job["job"] and owner["restart"] != job["restart"]
    if age > STALE_SECONDS or requeued or (owner["host"] == socket.gethostname() and not _is_running(owner["pid"])):
        return None
    return f"process {owner['pid']} on {owner['host']}" + (f" (SLURM job {owner['job']})" if owner["job"] else "")


def shows_life(folder: Path, since: float, give_up: Callable[[], bool]) -> bool:
    """Whether the folder's owner is certainly alive. One on another node must give a heartbeat later than `since`."""
    with suppress(OSError, ValueError):
        while live_owner(folder) and not give_up():
            is_here = json.loads((folder / LOCK).read_text())["host"] == socket.gethostname()
            if is_here or (folder / LOCK).stat().st_mtime > since:
                return True
            time.sleep(0.5)
    return False


class Lock:
    def __init__(self, folder: Path) -> None:
        self._path = folder / LOCK
        self._text = json.dumps(
            {"host": socket.gethostname(), "pid": os.getpid(), "token": uuid.uuid4().hex} | _this_job()
        )
        self._released = threading.Event()

    def acquire(self, patience_seconds: float) -> None:
        folder, deadline = self._path.parent, time.monotonic() + patience_seconds
        while not self._create():
            owner = live_owner(folder)
            if owner is None:
                self._remove_stale()
            elif time.monotonic() < deadline:  # the ranks of a killed job take a moment to die
                time.sleep(0.1)
            else:
                raise FolderInUse(
                    f"{folder}: in use by {owner}. Wait for it to end, or choose another --out. "
                    f"If its node has failed, the folder is free again within {STALE_SECONDS:.0f} s."
                )
        for leftover in folder.glob(f".*.{'[0-9a-f]' * 32}.tmp"):
            leftover.unlink(missing_ok=True)
        threading.Thread(target=self._beat, daemon=True).start()

    def _create(self) -> bool:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("x") as file:
                file.write(self._text)
        except OSError as error:
            if isinstance(error, FileExistsError) and self._path.parent.is_dir():
                return False
            raise self._cannot_write(error) from error
        return True

    def _remove_stale(self) -> None:
        if _is_users_file(self._path):
            raise foreign_file(self._path)
        try:
            self._path.unlink(missing_ok=True)
        except OSError as error:
            raise self._cannot_write(error) from error

    def _cannot_write(self, error: OSError) -> CannotWrite:
        return CannotWrite(
            f"{self._path.parent}: cannot write there ({error.strerror}). Free some space, or choose another --out."
        )

    def _is_ours(self) -> bool:
        """One failed read on a network file system is no sign of a takeover."""
        try:
            return self._path.read_text() == self._text
        except OSError as error:
            return not isinstance(error, FileNotFoundError)

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            if self._is_ours():
                with suppress(OSError):
                    os.utime(self._path)

    def confirm(self) -> None:
        """Call before each write: of two jobs that took over one stale lock, only the later goes on."""
        if not self._is_ours():
            raise FolderInUse(f"{self._path.parent}: another job has taken over this folder, so this one stops.")

    def release(self) -> None:
        self._released.set()
        with suppress(OSError):  # a lock that is left lapses by itself
            if self._path.read_text() == self._text:
                self._path.unlink()


@contextmanager
def locked(folder: Path, patience_seconds: float = PATIENCE_SECONDS) -> Iterator[Lock]:
    lock = Lock(folder)
    lock.acquire(patience_seconds)
    try:
        yield lock
    finally:
        lock.release()

"""The ranks of a run. This is the only module that imports mpi4py, and it does so only under a launcher."""

import ctypes
import os
import sys
import time
import traceback
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from hpcvp.ensemble.interactive import in_interactive_step
from hpcvp.errors import InputError, Interrupted

if TYPE_CHECKING:
    from hpcvp.arrays import Ints
    from hpcvp.sampling.team import Team

T = TypeVar("T")

# In this order: under mpiexec inside a SLURM job, the last is 1. SLURM_NTASKS is set for serial commands too.
LAUNCHER_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
LAUNCHER_SIGNS = ("PMIX_RANK", "PMI_RANK", "PALS_RANKID")
FAREWELL = 32001  # a message tag
SPIN_SECONDS = 3e-4
NAP_SECONDS = 2e-4
LONGEST_NAP_SECONDS = 0.01
NAP_SHARE = 0.002


class RankError(Exception):
    """An unexpected error on one rank, as every rank sees it."""


class World:
    """Collective operations, which are trivial when `communicator` is None."""

    def __init__(self, communicator: Any = None) -> None:
        self.communicator = communicator
        self.rank: int = communicator.rank if communicator else 0
        self.size: int = communicator.size if communicator else 1

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def wait(self, request: Any) -> None:
        """MPI's own waiting spins, and takes the core from a rank that shares it."""
        began = time.perf_counter()
        while not request.Test():
            waited = time.perf_counter() - began
            if waited > SPIN_SECONDS:
                time.sleep(min(max(NAP_SHARE * waited, NAP_SECONDS), LONGEST_NAP_SECONDS))

    def all_arrive(self, seconds: float = 3.0) -> bool:
        """A last meeting that gives up in time. It is not a barrier, so that it cannot match a waiting collective."""
        if self.size == 1:
            return True
        others = range(1, self.size) if self.is_root else [0]
        requests = [
            call([bytearray(1), "B"], other, FAREWELL)
            for other in others
            for call in (self.communicator.Isend, self.communicator.Irecv)
        ]
        deadline = time.monotonic() + seconds
        while not all(request.Test() for request in requests):
            if time.monotonic() > deadline:
                return False
            time.sleep(NAP_SECONDS)
        return True

    def gather(self, value: T) -> list[T]:
        """Every rank's value at the root, and an empty list elsewhere."""
        if self.size == 1:
            return [value]
        self.wait(self.communicator.Ibarrier())
        return self.communicator.gather(value) or []

    def sum(self, values: "Ints") -> "Ints":
        """The sum over ranks at the root. MPI adds along a tree, so the root's work hardly grows with their number."""
        total = values.copy()
        if self.size > 1:
            self.communicator.Reduce(values, total)
        return total

    def broadcast(self, value: T) -> T:
        if self.size == 1:
            return value
        self.wait(self.communicator.Ibarrier())
        return self.communicator.bcast(value)

    def on_all(self, work: Callable[[], T]) -> T:
        """Do the work on every rank. If it fails on any, all raise that error, so that none is left waiting."""
        if self.size == 1:
            return work()
        result, error = self._attempt(work)
        error = self.broadcast(next(filter(None, self.gather(error)), None))
        if error:
            raise error
        return result

    def on_root(self, work: Callable[[], T]) -> T:
        """Do the work on the root, and give every rank its result or its error."""
        if self.size == 1:
            return work()
        result, error = self.broadcast(self._attempt(work) if self.is_root else (None, None))
        if error:
            raise error
        return cast(T, result)

    def root_first(self, work: Callable[[], T]) -> T:
        """As `on_all`, but the root goes first, so that it alone compiles and the others find the cache."""
        first = self.on_all(lambda: work() if self.is_root else None)
        later = self.on_all(lambda: None if self.is_root else work())
        return first if self.is_root else later  # type: ignore[return-value]

    def _attempt(self, work: Callable[[], Any]) -> tuple[Any, Exception | None]:
        try:
            return work(), None
        except (InputError, Interrupted) as error:
            return None, error
        except Exception:  # noqa: BLE001 - raised again on every rank
            return None, RankError(f"rank {self.rank} of {self.size} failed:\n{traceback.format_exc()}")

    def split(self, group: int) -> "World":
        """The ranks that give the same number, as a world of their own."""
        return World(self.communicator.Split(group, self.rank)) if self.size > 1 else World()

    def free(self) -> None:
        """Release a world made by `split`."""
        if self.communicator is not None:
            self.communicator.Free()

    def as_team(self) -> "Team":
        """For compiled code, which calls MPI itself."""
        from hpcvp.sampling.team import Team

        if self.size == 1:
            return Team()
        from mpi4py import MPI

        library = ctypes.CDLL(MPI.__file__)
        addresses = (ctypes.cast(f, ctypes.c_void_p).value or 0 for f in (library.MPI_Allgather, library.MPI_Allreduce))
        # mpi4py gives a handle as unsigned, and MPICH's for a new communicator is negative.
        handles = (ctypes.c_int64(item.handle).value for item in (self.communicator, MPI.DOUBLE, MPI.SUM))
        return Team(self.rank, self.size, *addresses, *handles)

    def library(self) -> str:
        if self.communicator is None:
            return "none"
        from mpi4py import MPI

        name, version = MPI.get_vendor()
        return f"{name} {'.'.join(map(str, version))}"

    def abort(self, status: int) -> NoReturn:
        """End every rank now, wherever it is waiting."""
        sys.stdout.flush()
        sys.stderr.flush()
        if self.size > 1:
            time.sleep(0.2)  # lets the launcher pass on what was printed
            self.communicator.Abort(status)
        sys.exit(status)


def launched_ranks() -> tuple[str, int]:
    """The variable in which a launcher states its number of ranks, and that number."""
    if in_interactive_step():
        return "", 1
    return next(((name, int(os.environ[name])) for name in LAUNCHER_SIZES if name in os.environ), ("", 1))


def launched_rank() -> int:
    """This process's rank by the launcher's own account, without starting MPI."""
    rank_names = {
        "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_RANK",
        "PMI_SIZE": "PMI_RANK",
        "SLURM_STEP_NUM_TASKS": "SLURM_PROCID",
    }
    return int(os.environ.get(rank_names.get(launched_ranks()[0], "PMIX_RANK"), 0))


@cache
def everyone() -> World:
    """All the ranks that the launcher started, or this process alone."""
    variable, expected = launched_ranks()
    unknown_launcher = not (variable or in_interactive_step()) and any(name in os.environ for name in LAUNCHER_SIGNS)
    if expected == 1 and not unknown_launcher and "mpi4py.MPI" not in sys.modules:
        return World()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "several ranks were launched, but no MPI library could be loaded. Load your site's MPI module, "
            f"or install one with: pip install mpich ({str(error).splitlines()[0]})"
        ) from error
    world = World(MPI.COMM_WORLD)
    if variable and world.size != expected:
        raise InputError(
            f"the launcher started {expected} ranks ({variable}), but the MPI library ({world.library()}) sees "
            f"{world.size}: they do not match. Under srun, add --mpi=pmi2 for MPICH or --mpi=pmix for Open MPI. "
            "Otherwise use the mpiexec that belongs to this library, or set MPI4PY_LIBMPI to the launcher's libmpi."
        )
    return world

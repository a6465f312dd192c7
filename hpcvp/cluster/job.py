"""What a job asks of SLURM."""

import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from hpcvp.errors import InputError

LONGEST_WARNING_SECONDS = 300
NO_LIMIT = ("unlimited", "infinite", "-1")
_WORD = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.,+@:/-]*")
_DIRECTIVE = re.compile(r"--[a-z][a-z-]*(=[A-Za-z0-9_.,+@:/%&|*\[\]=-]+)?")


def seconds_in(limit: str) -> float:
    """SLURM's forms: minutes, minutes:seconds, hours:minutes:seconds, days-hours[:minutes[:seconds]]. 0 is no limit."""
    if limit.lower() in NO_LIMIT:
        return math.inf
    match = re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", limit)
    if not match:
        raise InputError(f"--time {limit}: not a SLURM time. Write minutes, HH:MM:SS, DAYS-HH:MM:SS or UNLIMITED.")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = 86400 * int(match[1] or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return seconds or math.inf


@dataclass(frozen=True)
class Job:
    ranks: int  # in each task of an array
    nodes: int | None
    time: str
    partition: str | None
    account: str | None
    memory_per_rank: str | None
    array: int | None  # tasks
    modules: tuple[str, ...]
    mpi: str | None  # srun's --mpi; None: what an installed MPI wheel needs, or else the site's default
    libmpi: str | None
    warn_seconds: int | None
    max_requeues: int
    directives: tuple[str, ...]  # further options of sbatch

    def __post_init__(self) -> None:
        # An #SBATCH line has no quoting that is safe for all text, so these are held to plain words.
        words = {"partition": self.partition, "account": self.account, "mem-per-rank": self.memory_per_rank}
        for option, word in (*words.items(), ("mpi", self.mpi), *(("module", name) for name in self.modules)):
            if word is not None and not _WORD.fullmatch(word):
                raise InputError(f"--{option} {word!r}: use only letters, digits and _ . , + @ : / -")
        for directive in self.directives:
            if not _DIRECTIVE.fullmatch(directive):
                raise InputError(f"--sbatch {directive!r}: write one option without blanks, as --sbatch=--qos=long")
        if (self.nodes or 1) > self.ranks:
            raise InputError(f"--nodes {self.nodes} needs at least as many ranks, not {self.ranks}. Raise --ranks.")
        if not 0 < self.warning_seconds <= seconds_in(self.time) / 2:
            raise InputError(f"--time {self.time} must be at least twice the warning. Raise it, or lower --warn.")

    @property
    def warning_seconds(self) -> int:
        return self.warn_seconds or int(min(seconds_in(self.time) / 4, LONGEST_WARNING_SECONDS))

    @property
    def sbatch_options(self) -> list[str]:
        values = {
            "partition": self.partition,
            "account": self.account,
            "array": self.array and f"1-{self.array}",
            "nodes": self.nodes,
            "ntasks": self.ranks,
            "cpus-per-task": 1,
            "mem-per-cpu": self.memory_per_rank,
            "time": self.time,
            "signal": f"USR1@{self.warning_seconds}",
        }
        return [*(f"--{key}={value}" for key, value in values.items() if value), *self.directives]

    @property
    def srun_mpi(self) -> str | None:
        if self.mpi or self.libmpi:
            return self.mpi
        wheels = {"libmpi.so.12": "pmi2", "libmpi.so.40": "pmix"}  # MPICH, Open MPI
        return next((plugin for name, plugin in wheels.items() if Path(sys.prefix, "lib", name).exists()), None)

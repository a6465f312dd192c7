"""Starting ranks with `-n RANKS`, and ending them."""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

from typer import Exit

from hpcvp.cli.streams import relay_pipes
from hpcvp.ensemble.interactive import in_interactive_step
from hpcvp.ensemble.world import World, launched_ranks
from hpcvp.errors import InputError
from hpcvp.own_command import OWN_COMMAND

RELAUNCHED = "HPCVP_RELAUNCHED"


def find_mpiexec() -> str:
    """The one that belongs to the library that mpi4py will load: this environment's own, unless another is named."""
    beside_python = (
        None if os.environ.get("MPI4PY_LIBMPI") else shutil.which("mpiexec", path=Path(sys.executable).parent)
    )
    found = beside_python or shutil.which("mpiexec")
    if not found:
        raise InputError("-n needs MPI, but no mpiexec was found. Load your site's MPI module, or: pip install mpich")
    return found


def relaunch(ranks: int | None) -> None:
    """Replace this process with mpiexec running the same command, unless that has been done or is not needed."""
    if ranks is None or os.environ.get(RELAUNCHED):
        return
    variable, launched = launched_ranks()
    if launched > 1:
        raise InputError(
            f"-n starts mpiexec itself, but a launcher has started {launched} ranks already ({variable}). Drop one."
        )
    if ranks > 1:
        mpiexec = find_mpiexec()
        environment = os.environ | {RELAUNCHED: "1"}
        if in_interactive_step():  # mpiexec calls srun, which would wait for the cores that the shell holds
            environment["SLURM_OVERLAP"] = "1"
        relay_pipes()
        os.execve(mpiexec, [mpiexec, "-n", str(ranks), *OWN_COMMAND, *sys.argv[1:]], environment)


def exit_together(world: World, status: int) -> NoReturn:
    """Wait for the root's output: a launcher may end the root as soon as another rank exits with a status."""
    sys.stdout.flush()
    world.broadcast(None)
    raise Exit(status)

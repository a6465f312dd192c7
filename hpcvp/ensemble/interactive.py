"""A shell from `srun --pty` has a launcher's variables, but what is typed into it is one process."""

import os


def in_interactive_step() -> bool:
    """Whether SLURM's variables describe the shell that this command was typed into, and not the command."""
    by_mpiexec = "MPI_LOCALNRANKS" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ
    if "SLURM_PTY_PORT" not in os.environ or by_mpiexec:
        return False
    try:
        # An interactive shell gives each command a process group of its own. A task or its wrapper script does not.
        return os.getpgid(int(os.environ["SLURM_TASK_PID"])) != os.getpgrp()
    except (KeyError, OSError):
        return True

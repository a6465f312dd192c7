"""Handing a script to sbatch."""

import os
import subprocess

from hpcvp.cluster.job import Job
from hpcvp.errors import InputError

SBATCH_SECONDS = 120
# No option undoes these. One would start many copies of a single run, and the other would keep sbatch from returning.
UNWANTED_VARIABLES = ("SBATCH_ARRAY_INX", "SBATCH_WAIT")


class NotSubmitted(InputError):
    """It is certain that SLURM has no such job."""


def _sbatch(job: Job, script: str) -> subprocess.CompletedProcess[str]:
    # A variable such as SBATCH_ACCOUNT overrides a script's #SBATCH lines, and only the command line overrides it.
    command = ["sbatch", "--parsable", *job.sbatch_options]
    environment = {name: value for name, value in os.environ.items() if name not in UNWANTED_VARIABLES}
    try:
        done = subprocess.run(
            command, input=script, env=environment, capture_output=True, encoding="utf-8", timeout=SBATCH_SECONDS
        )
    except FileNotFoundError:
        raise NotSubmitted("sbatch was not found. Submit from a login node, or use --dry-run.") from None
    except subprocess.TimeoutExpired:
        raise InputError("sbatch did not answer. Look in squeue for the job before you submit it again.") from None
    if done.returncode:
        raise NotSubmitted(f"SLURM refused the job, so check its options: {done.stderr.strip()}")
    return done


def submit(job: Job, script: str) -> str:
    """Returns the job's number."""
    done = _sbatch(job, script)
    number = done.stdout.strip().rpartition("\n")[2].partition(";")[0]
    if not number.isdecimal():
        raise InputError(f"sbatch gave no job number, so look in squeue: {(done.stderr or done.stdout).strip()[:300]}")
    return number


def estimate(job: Job, script: str) -> str:
    """What SLURM says of a job with `--test-only`, which it does not queue."""
    done = _sbatch(job, script)
    return (done.stderr + done.stdout).strip()

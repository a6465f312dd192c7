"""A batch script that runs one hpcvp command and requeues itself until that is done."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hpcvp.__main__ import OWN_COMMAND
from hpcvp.cluster.job import Job
from hpcvp.errors import InputError
from hpcvp.files import safe_name

SBATCH_SECONDS = 120
SIGNATURE = "#SBATCH --job-name=hpcvp-"  # in every script
REQUEUE = """\
status=$?

# {why}
if [[ " {statuses} " == *" $status "* ]]; then
    if (( ${{SLURM_RESTART_COUNT:-0}} < {cap} )); then
        scontrol requeue "{job}"
    else
        echo "Not finished after {cap} requeue(s). Submit it again to go on." >&2
    fi
fi
exit $status
"""
WARNED = "75: stopped by the warning, with a checkpoint. 138: warned while still starting."


def _directives(job: Job, name: str) -> list[str]:
    values = {
        "job-name": name,
        "partition": job.partition,
        "account": job.account,
        "array": job.array and f"1-{job.array}",
        "nodes": job.nodes,
        "ntasks": job.ranks,
        "cpus-per-task": 1,
        "mem-per-cpu": job.memory_per_rank,
        "time": job.time,
        "signal": f"USR1@{job.warning_seconds}",
        "output": f"{name}-{'%A_%a' if job.array else '%j'}.log",
        "open-mode": "append",
    }
    options = [f"--{key}={value}" for key, value in values.items() if value]
    return [f"#SBATCH {option}" for option in (*options, "--requeue", *job.directives)]


def script_for(job: Job, command: Sequence[str], out: Path) -> str:
    """`command` is what follows `hpcvp`. Its paths start from the present folder."""
    lines = ["#!/bin/bash -l" if job.modules else "#!/bin/bash"]  # `module` exists only in a login shell
    lines += _directives(job, f"hpcvp-{safe_name(out.name)}")
    lines += ["", f"cd {shlex.quote(str(Path.cwd()))} || exit 2"]
    lines += [f"module load {name} || exit 2" for name in job.modules]
    lines += [f"export MPI4PY_LIBMPI={shlex.quote(job.libmpi)}"] if job.libmpi else []
    lines += ["export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1", ""]
    lines += ["# The same command resumes. --wait ends the ranks that are left if one of them dies."]
    launcher = ["srun", *([f"--mpi={job.srun_mpi}"] if job.srun_mpi else []), "--wait=60"]
    lines += [f"{shlex.join([*launcher, *OWN_COMMAND])} \\", f"    {shlex.join(command)}"]
    statuses, why = "75 138", WARNED
    if command[0] == "catalogue":
        statuses, why = f"{statuses} 137 139", f"{why}\n# 137, 139: one absorber killed a rank, and others are left."
    # One task of an array has the array's own number, which would requeue them all.
    number = "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if job.array else "$SLURM_JOB_ID"
    return "\n".join([*lines, REQUEUE.format(statuses=statuses, why=why, cap=job.max_requeues, job=number)])


def sbatch(script: str) -> str:
    """Submit a script, and return the job's number."""
    try:
        done = subprocess.run(
            ["sbatch", "--parsable"], input=script, capture_output=True, encoding="utf-8", timeout=SBATCH_SECONDS
        )
    except FileNotFoundError:
        raise InputError("sbatch was not found. Submit from a login node, or use --dry-run.") from None
    except subprocess.TimeoutExpired:
        raise InputError("sbatch did not answer. Look in squeue for the job before you submit it again.") from None
    if done.returncode:
        raise InputError(f"SLURM refused the job, so check its options: {done.stderr.strip()}")
    return done.stdout.strip().splitlines()[-1].partition(";")[0]

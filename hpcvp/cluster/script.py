"""A batch script that runs one hpcvp command and requeues itself until that is done."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from hpcvp.cluster.job import Job
from hpcvp.files import safe_name
from hpcvp.own_command import OWN_COMMAND

SIGNATURE = "#SBATCH --job-name=hpcvp-"  # in every script
# These decide what a run reads, and some sites give a job none of the submitter's variables.
CARRIED_VARIABLES = ("ATOMDIR", "VPFSETUP", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTHONPATH")
REQUEUE = """\
status=$?

# {why}
if [[ " {statuses} " == *" $status "* ]]; then
    restarts=$(( ${{1:-0}} + ${{SLURM_RESTART_COUNT:-0}} ))  # $1 counts those of the jobs before this one
    if (( restarts < {cap} )); then
        scontrol requeue "{job}"
        if (( $? == 1 )); then  # this site does not requeue, so a new job goes on
            env -u SLURM_RESTART_COUNT {sbatch} \\
                --dependency="afterany:{job}" "$0" $(( restarts + 1 )) ||
                echo "Not finished, and SLURM took no new job. Submit it again to go on." >&2
        fi
    else
        echo "Not finished after {cap} requeue(s). Submit it again to go on." >&2
    fi
fi
exit $status
"""
WARNED = "75: stopped by the warning, with a checkpoint. 138: warned while still starting."


def _directives(job: Job, name: str) -> list[str]:
    log = f"{name}-{'%A_%a' if job.array else '%j'}.log"
    # A site's or a user's SBATCH_* variables may override these, but not the job's own options.
    defaults = [f"--job-name={name}", f"--output={log}", "--open-mode=append", "--requeue"]
    return [f"#SBATCH {option}" for option in (*defaults, *job.sbatch_options)]


def _environment(job: Job) -> list[str]:
    lines = [f"cd {shlex.quote(str(Path.cwd()))} || exit 2"]
    lines += [f"export {name}={shlex.quote(os.environ[name])}" for name in CARRIED_VARIABLES if os.environ.get(name)]
    lines += [f"module load {name} || exit 2" for name in job.modules]
    lines += [f"export MPI4PY_LIBMPI={shlex.quote(job.libmpi)}"] if job.libmpi else []
    return [*lines, "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1"]


def _launch(job: Job, command: Sequence[str]) -> list[str]:
    srun = ["srun", *([f"--mpi={job.srun_mpi}"] if job.srun_mpi else []), "--wait=60", "--export=ALL"]
    return [
        "# The same command resumes. --wait ends the ranks that are left if one of them dies.",
        "# --export gives them this script's variables, even where the job was submitted with none.",
        f"{shlex.join([*srun, *OWN_COMMAND])} \\",
        f"    {shlex.join(command)}",
    ]


def _requeue(job: Job) -> str:
    statuses = "75 138"
    why = WARNED
    number = "$SLURM_JOB_ID"
    sbatch = shlex.join(["sbatch", *job.sbatch_options])
    if job.array:
        statuses += " 137 139"
        why += "\n# 137, 139: one absorber killed a rank, and others are left."
        number = "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"  # one task has the array's own number, which means all
        sbatch += ' --array="$SLURM_ARRAY_TASK_ID"'
    return REQUEUE.format(statuses=statuses, why=why, cap=job.max_requeues, job=number, sbatch=sbatch)


def script_for(job: Job, command: Sequence[str], out: Path) -> str:
    """`command` is what follows `hpcvp`. Its paths start from the present folder."""
    shell = "#!/bin/bash -l" if job.modules else "#!/bin/bash"  # `module` exists only in a login shell
    directives = _directives(job, f"hpcvp-{safe_name(out.name)}")
    return "\n".join([shell, *directives, "", *_environment(job), "", *_launch(job, command), _requeue(job)])

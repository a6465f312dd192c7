"""How many ranks this process may start."""

import os
import re


def available_cores() -> int:
    """Those of the SLURM job, on all its nodes; outside a job, those that this process may use."""
    if "SLURM_NTASKS" in os.environ:
        return int(os.environ["SLURM_NTASKS"]) * int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    if nodes := re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_JOB_CPUS_PER_NODE", "")):  # as in 72(x2),36
        return sum(int(cores) * int(repeats or 1) for cores, repeats in nodes)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""Run one case as a user would, in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from hpcvp.absorber.simulation.example_models import metal_absorber
from hpcvp.errors import InputError
from hpcvp.formats import builtin_atomic_data, write_toml
from hpcvp.own_command import OWN_COMMAND
from hpcvp.results.folder import read_summary
from hpcvp.scaling.cases import Case

UNREACHABLE_ESS = 100_000  # so that every run lasts its whole time


def measure(case: Case, folder: Path, seconds: float) -> dict[str, Any]:
    """Steps of all replicas are timed in the first stage. A run that ends in warm-up has no ESS."""
    write_toml(metal_absorber(builtin_atomic_data(), case.clouds, pixel_kms=case.pixel_kms), folder / "model.toml")
    options: dict[str, object] = {"--method": case.method, "--chains": case.chains, "--ranks": case.ranks}
    options |= {"--ranks-per-chain": case.ranks_per_chain, "--max-time": seconds, "--target-ess": UNREACHABLE_ESS}
    words = [*OWN_COMMAND, "run", str(folder / "model.toml"), "--out", str(folder / "run"), "--as-written"]
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(words + [f"{key}={value}" for key, value in options.items()], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 3):
        raise InputError(f"a run on {case.ranks} rank(s) failed with status {process.returncode}: see {log.name}")
    summary = read_summary(folder / "run")
    first = summary["stages"][0]
    last = summary["stages"][-1]
    sampled = not any("warm-up" in reason for reason in summary["reasons"])
    return vars(case) | {
        "parameters": summary["free_parameters"],
        "pixels": summary["pixels"],
        "steps_per_second": first["steps"] * first["replicas"] * case.chains / first["seconds"],
        "ess_per_second": summary["parameters"]["dalpha_ppm"]["ess"] / last["seconds"] if sampled else None,
        "peak_mb": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    }

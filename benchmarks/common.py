"""What the benchmarks share. Those on real spectra need HPCVP_REFERENCE_DATA."""

import csv
import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


def reference_data():
    return Path(os.environ.get("HPCVP_REFERENCE_DATA") or sys.exit("Set HPCVP_REFERENCE_DATA.")).resolve()


def published_fits():
    folder = reference_data() / "alpha"
    with (folder / "published.csv").open() as file:
        return [row | {"path": folder / row["model"]} for row in csv.DictReader(file)]


def real_fits():
    """The published fits, then two more to the same spectra. All share their tables."""
    folder = reference_data()
    more = [("hires_z0.729.13", 4.4, 4.2), ("uves_z1.343.13", -6.4, 8.5)]
    pairs = [{"model": n, "path": folder / "pairs" / n, "dalpha_ppm": v, "error_ppm": e} for n, v, e in more]
    tables = {"atom": folder / "alpha/atom.dat", "setup": folder / "alpha/vp_setup.dat"}
    return [fit | tables for fit in published_fits() + pairs]


@dataclass
class Timed:
    wall: float
    cpu: float
    peak_mb: float  # of the largest process
    status: int


def command(*arguments, environment=None):
    """Run `hpcvp` as a user does."""
    began = time.perf_counter()
    words = [sys.executable, "-m", "hpcvp", *map(str, arguments)]
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | (environment or {})
    ) as process:
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    timed = Timed(
        time.perf_counter() - began,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
        os.waitstatus_to_exitcode(status),
    )
    if timed.status not in (0, 3):
        sys.exit(errors)
    return timed


def summary_of(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def seconds_per_call(function, least_seconds=0.3):
    """The quickest of three batches."""
    function()
    batches = []
    for _ in range(3):
        count, began = 0, time.process_time()
        while (elapsed := time.process_time() - began) < least_seconds / 3:
            function()
            count += 1
        batches.append(elapsed / count)
    return min(batches)


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)

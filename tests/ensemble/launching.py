"""A small simulated absorber, and real processes that run it. The benchmarks of resuming and catalogues use it too."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

import hpcvp
from hpcvp.cli.launch import find_mpiexec

ROOT = Path(__file__).parents[2]
HPCVP = [sys.executable, "-m", "hpcvp"]
PATIENCE = 600  # seconds; a first run compiles
ENDLESS = ["--target-ess", "1000000"]
# SLURM cannot resolve any address in a namespace that has only 127.0.0.1.
LOOPBACK = ["unshare", "-n", "sh", "-c", 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"', "sh"]
MODEL = """\
redshift = 1.15
transitions = ["MgII 2796", "FeII 2382"]
velocity_kms = [-{half_width}, {half_width}]
dalpha_ppm = {dalpha_ppm}
[spectrum]
fwhm_kms = 6.0
[simulation]
snr = 60
seed = {seed}
pixel_kms = 2.0
[[component]]
v_kms = 0
b_kms = {{ value = 4.0, limits = [2, 12] }}  # narrower, saturated lines would be a second basin
log_n = {{ MgII = 12.5, FeII = 12.6 }}
"""


def write_model(path, seed=1, half_width=15, dalpha_ppm=0.0):
    path.write_text(MODEL.format(seed=seed, half_width=half_width, dalpha_ppm=dalpha_ppm))
    return path


def write_catalogue(folder, count):
    """Absorbers that grow from first to last, within each ten."""
    models = [write_model(folder / f"a{i}.toml", seed=i, half_width=15 + 2 * (i % 10)) for i in range(count)]
    (folder / "table.csv").write_text("name,model\n" + "".join(f"{m.stem},{m.name}\n" for m in models))
    return folder / "table.csv"


@cache
def has_namespaces():
    return bool(shutil.which("unshare")) and subprocess.run([*LOOPBACK, "true"], capture_output=True).returncode == 0


def on_ranks(ranks, command=HPCVP):
    """mpiexec listens on every interface, so it is kept to loopback where the system allows."""
    if ranks == 1:
        return list(command)
    return [*(LOOPBACK if has_namespaces() else []), find_mpiexec(), "-n", str(ranks), *command]


def finished(command, *arguments, env=None, **keywords):
    with started(command, *arguments, env=env, **keywords) as process:
        output = process.communicate(timeout=PATIENCE)[0]
    return subprocess.CompletedProcess(process.args, process.returncode, output)


@contextmanager
def started(command, *arguments, env=None, **keywords):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    words = [*command, *map(str, arguments)]
    with subprocess.Popen(words, env=os.environ | (env or {}), **streams, **keywords) as process:
        try:
            yield process
        finally:
            kill(process)


def family(pid):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    pairs, found = [tuple(map(int, line.split())) for line in listing.splitlines()], [pid]
    for parent in found:
        found += [child for child, its_parent in pairs if its_parent == parent]
    return found


def kill(process):
    """kill -9 for a launcher and its ranks, which have process groups of their own."""
    for pid in reversed(family(process.pid)) if process.poll() is None else ():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()


def wait_for(condition, process=None, seconds=PATIENCE, every=0.02):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None or condition(), process.stdout.read()
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every)


def draws(folder):
    return np.stack(list(hpcvp.load_result(folder).draws.values()))


def saved_at(folder):
    path = folder / "checkpoint.h5"
    return path.stat().st_mtime_ns if path.exists() else None


def kill_while_sampling(ranks, arguments, out, delay):
    """Start or resume a run, and kill it `delay` seconds after its first checkpoint. False if it finished first."""
    before = saved_at(out)
    with started(on_ranks(ranks), *arguments, "--out", out) as process:
        wait_for(lambda: saved_at(out) != before, process)
        time.sleep(delay)
        return process.poll() is None

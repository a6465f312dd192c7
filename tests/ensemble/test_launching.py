"""Launchers, missing libraries, and errors on one rank of several."""

import json
import sys
import time

import pytest
from ensemble.launching import HPCVP, ROOT, finished, on_ranks, write_model

NO_MPI = {"MPI4PY_LIBMPI": "/nonexistent/libmpi.so"}
# The real command, with a fault put into the second rank's sweeps.
FAULTY = """
import sys, time
from pathlib import Path
from hpcvp.__main__ import main
from hpcvp.ensemble import loop, world

def fail(*_):
    Path("failed").touch()
    raise ZeroDivisionError("planted fault")

if world.launched_rank() == 1:
    loop.advance = fail
main()
"""


@pytest.fixture
def run(tmp_path):
    return ["run", write_model(tmp_path / "model.toml"), "--out", tmp_path / "out", "--method", "mtm"]


def test_the_mpi_cases_pass_on_two_ranks():
    command = [sys.executable, "-m", "mpi4py", "-m", "pytest", "-x", "-q", "-p", "no:cacheprovider", "--with-mpi"]
    done = finished(on_ranks(2, command), "tests/mpi", cwd=ROOT)
    assert done.returncode == 0 and "passed" in done.stdout and "skipped" not in done.stdout, done.stdout


@pytest.mark.parametrize("ranks_per_chain", [1, 2])
def test_an_exception_on_one_rank_ends_the_job(run, tmp_path, ranks_per_chain):
    done = finished(
        on_ranks(2, [sys.executable, "-c", FAULTY]), *run, "--ranks-per-chain", ranks_per_chain, cwd=tmp_path
    )
    assert time.time() - (tmp_path / "failed").stat().st_mtime < 10
    assert done.returncode == 1 and "rank 1 of 2 failed" in done.stdout and "planted fault" in done.stdout


def test_bad_input_on_several_ranks_exits_2_with_one_message(tmp_path):
    done = finished(on_ranks(2), "run", tmp_path / "absent.toml", "--out", tmp_path / "out")
    assert done.returncode == 2 and done.stdout.count("absent.toml") == 1 and "Traceback" not in done.stdout


def test_a_serial_run_needs_no_mpi_and_takes_one_thread(run):
    script = (
        "import atexit, threadpoolctl; from hpcvp.__main__ import main\n"
        "atexit.register(lambda: print([pool['num_threads'] for pool in threadpoolctl.threadpool_info()])); main()"
    )
    done = finished([sys.executable, "-c", script], *run, env=NO_MPI)
    assert done.returncode == 0, done.stdout
    assert set(json.loads(done.stdout.splitlines()[-1])) == {1}


def test_several_ranks_without_a_library_are_refused_with_the_fix(run):
    done = finished(on_ranks(2, ["env", *(f"{k}={v}" for k, v in NO_MPI.items()), *HPCVP]), *run)
    assert done.returncode == 2 and "pip install mpich" in done.stdout and not run[3].exists()

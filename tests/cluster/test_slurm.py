"""Jobs on a real SLURM."""

import re
import shlex
import sys
from pathlib import Path

from ensemble.launching import ENDLESS, HPCVP, ROOT, wait_for, write_catalogue, write_model

import hpcvp
from hpcvp.files import bears

HOSTILE = """=a b'"$(touch pwned)`touch pwned`%j;\n#SBATCH --hold"""
RECORDER = """\
import os
if "SLURM_STEP_ID" in os.environ:
    print("rank", os.environ["SLURM_PROCID"], "has", os.getenv("VPFSETUP"), "and", os.getenv("MPI4PY_LIBMPI"))
"""


def submit(slurm, folder, *arguments, env=None):
    printed = slurm.ask(*HPCVP, "submit", *arguments, "--as-written", cwd=folder, env=env)
    return re.search(r"Submitted job (\d+)", printed)[1]


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("*.log"))


def test_a_two_rank_job_is_signalled_requeued_and_finished(slurm, tmp_path):
    model, out = write_model(tmp_path / f"{HOSTILE}.toml"), tmp_path / HOSTILE
    options = ["-n", 2, "--partition", "debug", "--target-ess", 10_000, "--seed", 5, "--blind"]
    job = submit(slurm, tmp_path, model.name, "--out", out.name, *options)
    wait_for(lambda: (out / "checkpoint.h5").exists() or "rror" in logs(tmp_path))
    slurm.ask("scancel", "--signal=USR1", job)
    slurm.drain()
    assert "Stopped by a signal" in logs(tmp_path) and slurm.states(job) == ["COMPLETED"], logs(tmp_path)
    assert "Restarts=1" in slurm.ask("scontrol", "show", "job", job)
    summary = hpcvp.read_summary(out)
    assert (summary["converged"], summary["ranks"], summary["seed"], summary["blinded"]) == (True, 2, 5, True)
    assert not list(tmp_path.rglob("pwned"))


def test_requeues_stop_at_the_cap(slurm, tmp_path):
    model = write_model(tmp_path / "model.toml")
    job = submit(slurm, tmp_path, "run", model, "--out", "out", "-n", 1, "--max-requeues", 0, *ENDLESS)
    wait_for(lambda: (tmp_path / "out/checkpoint.h5").exists() or "rror" in logs(tmp_path))
    slurm.ask("scancel", "--signal=USR1", job)
    slurm.drain()
    assert "ExitCode=75:0" in slurm.ask("scontrol", "show", "job", job) and "Submit it again" in logs(tmp_path)


def test_array_tasks_share_a_catalogue_and_one_offset(slurm, tmp_path):
    job = submit(slurm, tmp_path, write_catalogue(tmp_path, 3), "--out", "out", "--array", 2, "--blind")
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"] * 2, logs(tmp_path)
    assert sorted(re.findall(r"^(a\d): converged", logs(tmp_path), re.MULTILINE)) == ["a0", "a1", "a2"]
    assert hpcvp.combine(tmp_path / "out")["count"] == 3
    offsets = [path.read_text() for path in tmp_path.rglob("offset.json")]
    assert len(offsets) == 4 and len(set(offsets)) == 1


def test_the_scripts_for_an_absorber_and_a_catalogue(slurm, tmp_path):
    table, sbatch = write_catalogue(tmp_path, 1), ["sbatch", "--parsable"]
    first = slurm.ask(
        *sbatch, "-n2", ROOT / "jobs/absorber.sh", "a0.toml", "--out", "one run", "--as-written", cwd=tmp_path
    )
    second = slurm.ask(
        *sbatch, "--array=1", ROOT / "jobs/catalogue.sh", table, "--out", "all", "--as-written", cwd=tmp_path
    )
    slurm.drain()
    assert slurm.states(first) == slurm.states(second) == ["COMPLETED"], logs(tmp_path)
    alone, (row,) = hpcvp.read_summary(tmp_path / "one run"), hpcvp.read_catalogue(tmp_path / "all")
    assert alone["ranks"] == 2 and row["dalpha_ppm"] == alone["parameters"]["dalpha_ppm"]["mean"]


def test_the_script_for_scaling(slurm, tmp_path):
    job = slurm.ask("sbatch", "--parsable", "-n2", ROOT / "jobs/scaling.sh", "--out", "out", "--quick", cwd=tmp_path)
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"] and any((tmp_path / "out").iterdir()), logs(tmp_path)


def test_a_mismatched_launcher_is_refused(slurm, tmp_path):
    done = slurm.run(
        "srun", "--mpi=none", "-n2", *HPCVP, "run", write_model(tmp_path / "m.toml"), "--out", tmp_path / "o"
    )
    assert done.returncode == 2 and done.stdout.count("--mpi=pmi2") == 1 and not (tmp_path / "o").exists()


def test_a_job_that_slurm_refuses_is_reported(slurm, tmp_path):
    done = slurm.run(
        *HPCVP, "submit", write_model(tmp_path / "m.toml"), "--out", "o", "--partition", "absent", cwd=tmp_path
    )
    assert done.returncode == 2 and "invalid partition" in done.stdout.lower()
    assert not (tmp_path / "o/job.sh").exists()


def test_options_win_over_sbatch_variables(slurm, tmp_path):
    variables = {"ACCOUNT": "theirs", "PARTITION": "other", "TIMELIMIT": "5", "ARRAY_INX": "1-3", "WAIT": "1"}
    options = ["--account", "mine", "--partition", "debug", "--time", "UNLIMITED", "--sbatch=--hold"]
    environment = {f"SBATCH_{name}": value for name, value in variables.items()}
    job = submit(slurm, tmp_path, write_model(tmp_path / "m.toml"), "--out", "o", *options, env=environment)
    shown = slurm.ask("scontrol", "show", "job", job).split()
    slurm.ask("scancel", job)
    assert {"Account=mine", "Partition=debug", "TimeLimit=UNLIMITED"} <= set(shown)
    assert not any(word.startswith("ArrayTaskId") for word in shown)


def test_a_test_only_job_is_estimated_and_not_queued(slurm, tmp_path):
    printed = slurm.ask(
        *HPCVP, "submit", write_model(tmp_path / "m.toml"), "--out", tmp_path / "o", "--sbatch=--test-only"
    )
    assert "Nothing was submitted" in printed and "to start at" in printed
    assert not slurm.jobs() and not (tmp_path / "o").exists()


def test_ranks_get_their_variables_at_a_site_that_exports_none(slurm, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(RECORDER)
    libmpi = f"libabsent.so:{Path(sys.prefix, 'lib')}"
    environment = {"SBATCH_EXPORT": "NONE", "VPFSETUP": "my setup", "PYTHONPATH": f"{ROOT}:{tmp_path / 'site'}"}
    options = ["--out", "o", "-n", 1, "--libmpi", libmpi, "--mpi", "pmi2"]
    job = submit(slurm, tmp_path, write_model(tmp_path / "m.toml"), *options, env=environment)
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"], logs(tmp_path)
    assert f"rank 0 has my setup and {libmpi}\n" in logs(tmp_path)


def test_where_requeueing_is_refused_a_new_job_goes_on_up_to_the_cap(slurm, tmp_path):
    options = ["--out", "out", "--max-requeues", 1, "--sbatch=--no-requeue", *ENDLESS]
    first = submit(slurm, tmp_path, write_catalogue(tmp_path, 1), *options)
    lock = tmp_path / "out/runs/a0/.lock"
    for job in (first, int(first) + 1):
        wait_for(lambda job=job: bears(lock, f'"job": "{job}"') or not slurm.jobs(), every=0.2)
        slurm.ask("scancel", "--signal=USR1", job)
    slurm.drain()
    assert logs(tmp_path).count("Stopped by a signal") == 2 and "after 1 requeue(s)" in logs(tmp_path), logs(tmp_path)


def test_scaling_keeps_to_its_allocation(slurm):
    count = [sys.executable, "-c", "from hpcvp.cluster.allocation import *; print(available_cores())"]
    for request, cores in ((["-n1"], "1"), (["-n3"], "3"), (["-c3"], "3")):
        assert slurm.ask("salloc", "--quiet", *request, *count) == cores


def test_commands_typed_into_a_shell_under_srun_are_not_ranks(slurm, tmp_path):
    run = shlex.join([*HPCVP, "run", str(write_model(tmp_path / "m.toml")), "--as-written", "--out"])
    # --pty needs a terminal. With `set -m`, the shell starts commands as an interactive one does.
    shell = f"set -m; [ $SLURM_PROCID = 1 ] || {{ {run} one; {run} two -n 2; true; }}"
    terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:], stdin_read=lambda _: b'')"]
    printed = slurm.ask(*terminal, "srun", "--mpi=pmi2", "-n2", "--pty", "bash", "-c", shell, cwd=tmp_path)
    assert printed.count(": converged") == 2, printed
    assert [hpcvp.read_summary(tmp_path / name)["ranks"] for name in ("one", "two")] == [1, 2]

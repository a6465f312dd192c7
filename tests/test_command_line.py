"""The program as a shell meets it: its version, its demo, and output that has nowhere to go."""

import subprocess
from pathlib import Path

import pytest
from ensemble.launching import HPCVP, LOOPBACK, PATIENCE, finished, has_namespaces, write_model

import hpcvp


def test_the_version():
    assert finished(HPCVP, "--version").stdout == f"hpcvp {hpcvp.__version__}\n"


def test_the_demo_runs_in_an_empty_folder(tmp_path):
    refused = finished(HPCVP, "check", "configs/demo.toml", cwd=tmp_path)
    assert refused.returncode == 2 and "hpcvp demo" in refused.stdout
    done = finished(HPCVP, "demo", cwd=tmp_path)
    assert done.returncode == 0 and (tmp_path / "demo/report.html").exists(), done.stdout
    row = hpcvp.read_summary(tmp_path / "demo")["parameters"]["dalpha_ppm"]
    assert abs(row["mean"] - 5.0) < 3 * row["sd"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_run_outlives_the_reader_of_its_output(tmp_path, ranks):
    words = ["run", write_model(tmp_path / "m.toml"), "--out", tmp_path / "out", "--as-written", "-n", str(ranks)]
    command = [*(LOOPBACK if has_namespaces() else []), *HPCVP, *words]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        run.stdout.close()
        assert run.wait(PATIENCE) == 0
    assert hpcvp.read_summary(tmp_path / "out")["converged"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_an_answer_that_cannot_be_written_gives_one_message(tmp_path):
    (tmp_path / "table.csv").write_text("dalpha_ppm,error_ppm\n1,2\n")
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*HPCVP, "combine", tmp_path / "table.csv"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "No space left" in done.stderr

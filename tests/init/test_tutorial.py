import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import hpcvp
from hpcvp.cli.app import app

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
SPECTRUM = "q0002m422.txt.gz"


def test_the_tutorials_commands_run_and_give_its_numbers(reference_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(SPECTRUM).symlink_to(reference_data / "formats" / SPECTRUM)
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)
    commands = [shlex.split(line)[1:] for block in blocks for line in block.splitlines()]
    assert [command[0] for command in commands[:3]] == ["init", "fit", "run"]
    for command in commands:
        sampling = command[0] == "run"  # minutes, if it were left to converge
        done = CliRunner().invoke(app, command + ["--max-time", "2"] * sampling)
        assert done.exit_code == (3 if sampling else 0), (command, done.output, done.exception)
        if command is commands[0]:
            assert re.search(r"^Using, .*", done.stdout, re.MULTILINE)[0] in TUTORIAL
    value, error = map(float, re.search(r"Δα/α = (\S+) ± (\S+) ppm", TUTORIAL).groups())
    fit = hpcvp.fit("z2.1679.toml")
    assert fit["dalpha_ppm"] == pytest.approx(value, abs=error / 2)
    assert fit["dalpha_error_ppm"] == pytest.approx(error, rel=0.2)


def test_the_forest_is_found_in_a_real_spectrum(reference_data, tmp_path):
    result = hpcvp.init(reference_data / "formats" / SPECTRUM, 1.5419, 6, tmp_path / "a.toml", plot=False)
    assert {result["left_out"][name] for name in ("SiII 1526", "FeII 1608", "AlII 1670")} == {"in the Lyman-α forest"}
    assert result["chi2"] < result["pixels"]

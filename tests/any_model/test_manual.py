import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hpcvp.cli.app import app

ROOT = Path(__file__).parents[2]


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / "any-model.md").read_text("utf-8"), re.DOTALL)[1]


def test_the_python_example_matches_least_squares(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example("python"), names)
    assert names["slopes"].mean() == pytest.approx(2.03, abs=4 * names["summary"]["parameters"]["slope"]["mcse"])


def test_the_orbit_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    for line in example("sh").splitlines():
        result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, line
    assert "orbit [simulated data]: converged" in result.stdout

"""What a reader or `init` noticed is shown wherever a result is."""

import pytest
from ensemble.launching import write_model
from typer.testing import CliRunner

import hpcvp
from hpcvp.cli.app import app

WARNING = "The errors are <3 times> too large."


@pytest.fixture
def model(tmp_path):
    path = write_model(tmp_path / "model.toml")
    path.write_text(f'warnings = ["{WARNING}"]\n{path.read_text()}')
    return path


def printed(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


def test_before_sampling(model, tmp_path):
    assert hpcvp.check(model)["warnings"] == hpcvp.fit(model)["warnings"] == [WARNING]
    for words in (["check"], ["fit"], ["submit", "--dry-run", "--out", tmp_path / "out"]):
        assert printed(*words, model).count(f"WARNING: {WARNING}") == 1


def test_after_sampling(model, tmp_path):
    out = tmp_path / "out"
    assert f"WARNING: {WARNING}" in printed("run", model, "--out", out, "--as-written", "--max-time", 1e-3)
    assert hpcvp.read_summary(out)["warnings"] == [WARNING]
    assert hpcvp.load_result(out).provenance["settings"]["marginalise"] == 0  # as HDF5 holds False
    assert "The errors are &lt;3 times&gt; too large." in hpcvp.report(out).read_text("utf-8")

"""What a reader or `init` noticed is shown wherever a result is."""

from dataclasses import replace

import pytest
from ensemble.launching import write_model
from typer.testing import CliRunner

import hpcvp
from hpcvp.cli.app import app

WARNING = "The errors are <3 times> too large."


@pytest.fixture
def model(tmp_path):
    hpcvp.simulate(write_model(tmp_path / "truth.toml"), tmp_path)
    path = tmp_path / "model.toml"
    path.write_text(f'warnings = ["{WARNING}"]\n{path.read_text()}')
    return path


def printed(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


def test_before_sampling(model, tmp_path):
    assert hpcvp.check(model)["warnings"] == hpcvp.fit(model)["warnings"] == [WARNING]
    for words in (["check"], ["fit"], ["submit", "--dry-run", "--out", tmp_path / "out"]):
        assert printed(*words, model).count(f"WARNING: {WARNING}") == 1


def test_a_spectrum_that_was_put_in_by_hand_brings_its_own(model):
    read = hpcvp.load_model(model)
    spectrum = replace(read.regions[0].spectrum, warnings=("Its level is odd.",))
    changed = replace(read, regions=tuple(replace(region, spectrum=spectrum) for region in read.regions))
    assert hpcvp.fit(changed)["warnings"] == [WARNING, "Its level is odd."]


def test_after_sampling(model, tmp_path):
    out = tmp_path / "out"
    assert f"WARNING: {WARNING}" in printed("run", model, "--out", out, "--as-written", "--max-time", 1e-3)
    assert hpcvp.read_summary(out)["warnings"] == [WARNING]
    assert hpcvp.load_result(out).provenance["settings"]["marginalise"] == 0  # as HDF5 holds False
    assert "The errors are &lt;3 times&gt; too large." in hpcvp.report(out).read_text("utf-8")

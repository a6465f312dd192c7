"""Results and checkpoints written by each released format version must still open, and resume."""

import json
import shutil
from pathlib import Path

import pytest

import hpcvp

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_the_result_opens_whole(folder):
    result, summary = hpcvp.load_result(folder / "run"), json.loads((folder / "run/summary.json").read_text("utf-8"))
    assert result.summary == summary
    assert {name: draws.mean() for name, draws in result.draws.items()} == pytest.approx(
        {name: row["mean"] for name, row in summary["parameters"].items()}
    )
    assert len(result.data["regions"]) == 2


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_the_checkpoint_resumes(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    summary = hpcvp.run(copy / "model.toml", copy / "run", max_time=60)
    assert summary["converged"]
    assert summary["chains"] == 2  # a new run would have four

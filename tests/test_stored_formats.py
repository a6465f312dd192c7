"""Results and checkpoints written by each released format version must still open, and resume, unless damaged."""

import dataclasses
import json
import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

import hpcvp
from hpcvp.absorber.modes.catalogue import BlockBasins
from hpcvp.ensemble.state import RestartRecord
from hpcvp.results import checkpoint
from hpcvp.sampling.chain import DroppedBasin

STORED = Path(__file__).parent / "stored"
FINISHED = sorted(path.parents[1] for path in STORED.glob("*/run/posterior.h5"))


@pytest.mark.parametrize("folder", FINISHED, ids=lambda folder: folder.name)
def test_the_result_opens_whole(folder):
    result, summary = hpcvp.load_result(folder / "run"), json.loads((folder / "run/summary.json").read_text("utf-8"))
    assert result.summary == summary
    assert {name: draws.mean() for name, draws in result.draws.items()} == pytest.approx(
        {name: row["mean"] for name, row in summary["parameters"].items()}
    )
    assert len(result.data["regions"]) == 2


@pytest.mark.parametrize("folder", FINISHED, ids=lambda folder: folder.name)
def test_the_checkpoint_resumes(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    summary = hpcvp.run(copy / "model.toml", copy / "run", max_time=60)
    assert summary["converged"]
    assert summary["chains"] == 2  # a new run would have four


@pytest.mark.parametrize("folder", FINISHED, ids=lambda folder: folder.name)
def test_another_model_is_still_told_from_the_stored_one(folder, tmp_path):
    model = shutil.copytree(folder, tmp_path / "copy") / "model.toml"
    model.write_text(model.read_text().replace("sigma_kms = 2.5", "sigma_kms = 2.6").replace("22.0]", "21.0]"))
    with pytest.raises(hpcvp.InputError, match=r"What differs: model \(.*\); priors\."):
        hpcvp.run(model, model.with_name("run"))


def test_a_run_of_format_3_that_had_just_ended_its_mode_search_goes_on_with_its_basins(tmp_path):
    copy = shutil.copytree(STORED / "format_3_in_warm_up", tmp_path / "copy")
    before = checkpoint.load(copy / "run/checkpoint.h5")
    assert [record.name for record in before.history] == ["cooling", "mode search"]
    assert before.stage.known_basins and before.stage.starts.shape == (2, 37)
    summary = hpcvp.run(copy / "model.toml", copy / "run", max_time=1e-3)
    assert summary["stages"][-1]["name"] == "survey" and summary["stages"][-1]["moves"]["mode jump"]["tried"] > 0


def test_known_basins_are_stored_under_the_names_of_format_4():
    assert " ".join(BlockBasins._fields) == (
        "span ions weights basins covariances share priority bearing jump_rate visit_rate tried made"
    )


def test_a_checkpoint_holds_every_field_of_the_state(tmp_path):
    def contents(value):
        if isinstance(value, np.random.Generator):
            return value.bit_generator.state
        if dataclasses.is_dataclass(value):
            return [contents(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init]
        return [contents(item) for item in value] if isinstance(value, list | tuple) else value

    state = checkpoint.load(STORED / "format_4/run/checkpoint.h5")
    basin = DroppedBasin("survey", np.ones(5), np.ones(1), 2.0, 3.0, 4.0, 5.0, True)
    state.stage = dataclasses.replace(
        state.stage, restarts=2, starts=np.ones((2, 5)), known_since=7, dropped_basins=(basin,)
    )
    state.restarts.append(RestartRecord(1, 2, True, "χ² was slow."))
    checkpoint.save(tmp_path / "checkpoint.h5", state)
    np.testing.assert_equal(contents(checkpoint.load(tmp_path / "checkpoint.h5")), contents(state))
    assert state.passed_at and state.chains[1].moves.totals and state.history[0].moves


def zero_some_draws(path, dataset):
    with h5py.File(path) as file:
        offset = file[dataset].id.get_offset()
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(bytes(1024))


@pytest.mark.parametrize("name", ["format_2", "format_4"])
def test_a_damaged_checkpoint_never_replaces_a_result(name, tmp_path):
    copy = shutil.copytree(STORED / name, tmp_path / "copy")
    if name == "format_4":  # so that there has been a checkpoint before the last
        hpcvp.run(copy / "model.toml", copy / "run")
    zero_some_draws(copy / "run/checkpoint.h5", "state/trace/draws")
    saved = {path.name: path.read_bytes() for path in (copy / "run").iterdir()}
    with pytest.raises(hpcvp.InputError, match=r"checkpoint\.h5: damaged"):
        hpcvp.run(copy / "model.toml", copy / "run")
    assert {path.name: path.read_bytes() for path in (copy / "run").iterdir()} == saved


def test_a_damaged_checkpoint_of_an_unfinished_run_falls_back_and_gives_the_same_draws(tmp_path):
    model = STORED / "format_4/model.toml"
    options = {"method": "mtm", "target_ess": 100}

    def stop(status):
        if status["stage"] == "stage 3":
            os.kill(os.getpid(), signal.SIGUSR1)

    with pytest.raises(hpcvp.Interrupted):
        hpcvp.run(model, tmp_path / "cut", progress=stop, **options)
    zero_some_draws(tmp_path / "cut/checkpoint.h5", "state/chains/positions")
    (tmp_path / "cut/checkpoint.previous.h5").rename(tmp_path / "aside.h5")
    with pytest.raises(hpcvp.InputError, match="checksum does not match"):
        hpcvp.run(model, tmp_path / "cut", **options)
    (tmp_path / "aside.h5").rename(tmp_path / "cut/checkpoint.previous.h5")
    for name in ("cut", "whole"):
        hpcvp.run(model, tmp_path / name, **options)
    np.testing.assert_equal(hpcvp.load_result(tmp_path / "cut").draws, hpcvp.load_result(tmp_path / "whole").draws)


@pytest.mark.parametrize("name", ["format_2", "format_4"])
@pytest.mark.parametrize("damage", ["a hole", "cut short", "empty"])
def test_a_damaged_result_gives_one_message_and_is_written_again(name, damage, tmp_path):
    copy = shutil.copytree(STORED / name, tmp_path / "copy")
    path = copy / "run/posterior.h5"
    if damage == "a hole":
        zero_some_draws(path, "posterior/dalpha_ppm")
    else:
        path.write_bytes(path.read_bytes()[: -100 if damage == "cut short" else 0])
    with pytest.raises(hpcvp.InputError, match=r"posterior\.h5: damaged.*Repeat the `hpcvp run` command"):
        hpcvp.load_result(copy / "run")
    hpcvp.run(copy / "model.toml", copy / "run", max_time=60)
    assert hpcvp.load_result(copy / "run").summary["converged"]

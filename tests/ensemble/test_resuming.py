"""Runs that are killed, signalled, moved, changed or short of disk."""

import fcntl
import json
import os
import resource
import shutil
import signal
import time

import numpy as np
import pytest
from ensemble.launching import (
    ENDLESS,
    HPCVP,
    draws,
    finished,
    kill_while_sampling,
    on_ranks,
    started,
    wait_for,
    write_model,
)

import hpcvp
from hpcvp.results import checkpoint, lock
from hpcvp.sampling.tuning import Tuning

OPTIONS = {"method": "mtm", "target_ess": 400}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """An uninterrupted serial run, and its model."""
    folder = tmp_path_factory.mktemp("whole")
    hpcvp.run(write_model(folder / "model.toml"), folder / "out", **OPTIONS)
    return folder


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "moved elsewhere")


def signal_at(stage, number):
    return lambda status: [os.kill(os.getpid(), number) for _ in range(3)] if status["stage"] == stage else None


def test_kill_9_on_changing_ranks_gives_the_same_draws(whole, tmp_path):
    model, out = whole / "model.toml", tmp_path / "out"
    hpcvp.run(model, tmp_path / "whole", as_written=True, target_ess=6000)
    for ranks, delay in ((2, 0.3), (1, 0.6), (3, 0.1)):
        assert kill_while_sampling(ranks, ["run", model, "--as-written", "--target-ess", 6000], out, delay)
        wait_for(lambda: hpcvp.status(out)["state"] == "stopped", seconds=30)
    assert hpcvp.run(model, out, as_written=True, target_ess=6000)["converged"]
    assert np.array_equal(draws(out), draws(tmp_path / "whole"))


def test_each_signal_checkpoints_in_warm_up_and_the_draws_stay_the_same(whole, tmp_path):
    for number, stage in ((signal.SIGTERM, "stage 1"), (signal.SIGUSR1, "stage 3"), (signal.SIGINT, "stage 6")):
        with pytest.raises(hpcvp.Interrupted):
            hpcvp.run(whole / "model.toml", tmp_path, progress=signal_at(stage, number), **OPTIONS)
        assert hpcvp.status(tmp_path)["state"] == "stopped"
        assert checkpoint.load(tmp_path / "checkpoint.h5").moments.any() == (stage != "stage 6")
    hpcvp.run(whole / "model.toml", tmp_path, **OPTIONS)
    assert np.array_equal(draws(tmp_path), draws(whole / "out"))


def test_covariances_come_from_every_draw_however_few_the_root_keeps(whole, tmp_path, monkeypatch):
    monkeypatch.setattr("hpcvp.sampling.target.Target.stored_draws", 0)
    with pytest.raises(hpcvp.Interrupted):
        hpcvp.run(whole / "model.toml", tmp_path, progress=signal_at("stage 6", signal.SIGTERM), **OPTIONS)
    thinned, kept = checkpoint.load(tmp_path / "checkpoint.h5"), checkpoint.load(whole / "out/checkpoint.h5")
    assert not np.array_equal(thinned.history[0].mean_log_likelihoods, kept.history[0].mean_log_likelihoods)
    assert np.array_equal(thinned.stage.cholesky_t, kept.stage.cholesky_t)


def test_a_live_run_can_be_read_but_not_joined_and_exits_75_on_a_signal(whole, tmp_path):
    model = whole / "model.toml"
    with started(on_ranks(2), "run", model, "--out", tmp_path, "--as-written", *ENDLESS) as process:
        wait_for((tmp_path / "status.json").exists, process)
        for _ in range(200):
            assert hpcvp.status(tmp_path)["state"] == "running"
        with pytest.raises(hpcvp.InputError, match="in use by process"):
            hpcvp.run(model, tmp_path)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(30) == 75
    assert not (tmp_path / lock.LOCK).exists()


def test_status_loads_neither_mpi_nor_numba(whole):
    done = finished(HPCVP, "status", whole / "out", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0 and "model: converged" in done.stdout
    assert "typer" in done.stdout and "mpi4py" not in done.stdout and "numba" not in done.stdout


def test_a_locale_without_greek_does_not_crash_the_printing(whole):
    done = finished(HPCVP, "summary", whole / "out", env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "Δα/α" in done.stdout


def test_a_moved_folder_goes_on_to_a_higher_target(copy):
    before = hpcvp.read_summary(copy / "out")
    after = hpcvp.run(copy / "model.toml", copy / "out", **OPTIONS | {"target_ess": 3000})
    assert before["parameters"]["dalpha_ppm"]["ess"] < 3000 <= after["parameters"]["dalpha_ppm"]["ess"]
    assert after["stages"][:-1] == before["stages"][:-1]


def test_a_higher_max_time_goes_on_to_the_same_draws(whole, tmp_path):
    assert not hpcvp.run(whole / "model.toml", tmp_path, max_time=1e-3, **OPTIONS)["converged"]
    assert hpcvp.run(whole / "model.toml", tmp_path, max_time=1e3, **OPTIONS)["converged"]
    assert np.array_equal(draws(tmp_path), draws(whole / "out"))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("seed = 1", "seed = 2", "data"),
        ("fwhm_kms = 6.0", "fwhm_kms = 6.1", "model"),
        ("[spectrum]", "[priors]\nlog_n = [9, 20]\n[spectrum]", "priors"),
    ],
)
def test_a_change_is_refused_by_name(copy, old, new, named):
    model, saved = copy / "model.toml", (copy / "out/checkpoint.h5").read_bytes()
    model.write_text(model.read_text().replace(old, new))
    with pytest.raises(hpcvp.InputError, match=f"What differs:.*{named}"):
        hpcvp.run(model, copy / "out", **OPTIONS)
    assert (copy / "out/checkpoint.h5").read_bytes() == saved


def test_a_full_disk_loses_nothing_saved(copy):
    saved = {path.name: path.read_bytes() for path in (copy / "out").iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(hpcvp.InputError, match="cannot write"):
            hpcvp.run(copy / "model.toml", copy / "out", **OPTIONS | {"target_ess": 800})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in (copy / "out").iterdir()} == saved
    assert hpcvp.run(copy / "model.toml", copy / "out", **OPTIONS | {"target_ess": 800})["converged"]


def test_a_run_is_saved_by_the_clock_and_its_files_need_no_flock(whole, tmp_path):
    versions, blocks = set(), []

    def watch(status):
        blocks.append(status["sweep"])
        versions.add((tmp_path / "checkpoint.h5").stat().st_mtime_ns)

    summary = hpcvp.run(whole / "model.toml", tmp_path, progress=watch, **OPTIONS)
    assert len(versions) <= 2 + 2 * summary["seconds"] and len(blocks) < summary["stages"][-1]["steps"]
    with (tmp_path / "checkpoint.h5").open("rb") as first, (tmp_path / "posterior.h5").open("rb") as second:
        for file in (first, second):
            fcntl.flock(file, fcntl.LOCK_EX)
        assert draws(tmp_path).size and hpcvp.run(whole / "model.toml", tmp_path, **OPTIONS)["converged"]


def lock_from_another_node(folder, age, job=""):
    (folder / lock.LOCK).write_text(json.dumps({"host": "another-node", "pid": 1, "job": job, "restart": "0"}))
    os.utime(folder / lock.LOCK, (time.time() - age,) * 2)


def test_the_lock_of_a_failed_node_lapses(tmp_path, monkeypatch):
    lock_from_another_node(tmp_path, 1, job="7")
    with pytest.raises(lock.FolderInUse, match="another-node"), lock.locked(tmp_path, 0):
        pass
    lock_from_another_node(tmp_path, lock.STALE_SECONDS - 0.2, job="7")
    assert lock.live_owner(tmp_path) and not lock.shows_life(tmp_path, time.time(), lambda: False)
    with lock.locked(tmp_path, 0) as held:
        lock_from_another_node(tmp_path, 0, job="7")
        with pytest.raises(lock.FolderInUse, match="taken over"):
            held.confirm()
    assert lock.live_owner(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert lock.live_owner(tmp_path) is None


def test_a_lock_that_cannot_be_read_is_neither_given_up_nor_taken(tmp_path):
    with lock.locked(tmp_path) as held:
        (tmp_path / lock.LOCK).unlink()
        (tmp_path / lock.LOCK).mkdir()  # fails to read, even for root
        held.confirm()
        with pytest.raises(lock.FolderInUse, match="cannot be read"), lock.locked(tmp_path, 0):
            pass


def test_a_lock_cut_short_does_not_block_the_folder(tmp_path):
    (tmp_path / lock.LOCK).write_text('{"host": "no')
    with lock.locked(tmp_path):
        assert str(os.getpid()) in lock.live_owner(tmp_path)


def test_a_model_and_its_own_best_fit_are_not_overwritten(whole, tmp_path):
    shutil.copytree(whole / "out", tmp_path / "out", ignore=shutil.ignore_patterns("*.h5", "*.json"))
    before = (tmp_path / "out/best_fit.toml").read_bytes()
    with pytest.raises(hpcvp.InputError, match="best_fit"):
        hpcvp.run(whole / "model.toml", tmp_path / "out", **OPTIONS)
    assert (tmp_path / "out/best_fit.toml").read_bytes() == before


def test_a_run_with_annealing_runs_and_mode_jumps_has_the_same_draws_however_it_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("hpcvp.sampling.target.Target.tuning", Tuning(most_work=1.0, least_rough_sweeps=80))
    monkeypatch.setattr("hpcvp.ensemble.loop.ROUND_SECONDS", (0.03, 0.03))
    # Any cluster is then a basin.
    for name in ("catalogue.LEAST_SLOWNESS", "clustering.LEAST_STAY", "clustering.LEAST_GAIN"):
        monkeypatch.setattr(f"hpcvp.absorber.modes.{name}", 0.0)
    model, options = hpcvp.metal_absorber(9, seed=3), {"as_written": True, "chains": 2, "target_ess": 100_000}

    def stopped_at(out, stage, sweep):
        def watch(status):
            if status["stage"] == stage and status["sweep"] >= sweep:
                os.kill(os.getpid(), signal.SIGUSR1)

        with pytest.raises(hpcvp.Interrupted):
            hpcvp.run(model, tmp_path / out, progress=watch, max_time=120, **options)
        return checkpoint.load(tmp_path / out / "checkpoint.h5")

    for stage in ("cooling", "mode search"):
        stopped_at("cut", stage, 5)
    assert stopped_at("cut", "survey", 5).stage.known_basins
    cut, uncut = (stopped_at(out, "sampling", 50) for out in ("cut", "uncut"))
    assert [record.name for record in cut.history] == ["cooling", "mode search", "survey"]
    assert sum(chain.jump_counts[:, 0].sum() for chain in cut.chains) > 0
    assert np.array_equal(cut.trace.draws[:, :50], uncut.trace.draws[:, :50])

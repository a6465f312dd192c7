"""Run with: mpiexec -n 2 python -m mpi4py -m pytest -x --with-mpi tests/mpi"""

import os
import signal
import time

import numpy as np
import pytest
from ensemble.launching import draws, write_catalogue, write_model
from models import long_blend

import hpcvp
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.ensemble.world import RankError, World, everyone
from hpcvp.results import checkpoint

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.fixture
def world():
    return everyone()


@pytest.fixture
def folder(world, tmp_path):
    return world.broadcast(tmp_path)


@pytest.fixture
def model(world, folder):
    return world.on_root(lambda: write_model(folder / "model.toml"))


@pytest.mark.parametrize("method", ["auto", "mtm"])
def test_the_draws_do_not_depend_on_the_ranks(world, model, folder, method):
    world.on_root(lambda: hpcvp.run(model, folder / "serial", method=method, as_written=True, world=World()))
    assert hpcvp.run(model, folder / "spread", method=method, as_written=True, chains=4)["ranks"] == world.size
    assert np.array_equal(draws(folder / "spread"), draws(folder / "serial"))


def test_marginalised_draws_do_not_depend_on_the_ranks(world, model, folder):
    options = {"marginalise": True, "max_time": 1e-6}  # the first 20 sweeps, in which the ranks' chains share a kernel
    world.on_root(lambda: hpcvp.run(model, folder / "serial", world=World(), **options))
    assert hpcvp.run(model, folder / "spread", **options)["ranks"] == world.size
    serial, spread = (checkpoint.load(folder / f"{n}/checkpoint.h5").trace.draws[:, :20] for n in ("serial", "spread"))
    assert np.array_equal(serial, spread)
    assert len(np.unique(spread[..., -1])) > 40


def test_shared_tries_give_the_draws_of_unshared_ones(world, model, folder):
    # Few steps: each is a message, which is slow where ranks must share a core.
    options = {"method": "mtm", "chains": 2, "tries": 5, "max_time": 1e-6}
    hpcvp.run(model, folder / "alone", **options)
    hpcvp.run(model, folder / "shared", ranks_per_chain=world.size, **options)
    assert np.array_equal(draws(folder / "shared"), draws(folder / "alone"))
    assert len(np.unique(draws(folder / "shared")[0])) > 20


def test_shared_gradients_give_the_draws_of_unshared_ones(world, folder, monkeypatch):
    monkeypatch.setattr("hpcvp.absorber.target.LEAST_SHARED_LINES", 0)
    teams, share = [], AbsorberTarget.share_gradient
    monkeypatch.setattr(
        AbsorberTarget, "share_gradient", lambda self, team: teams.append(team.size) or share(self, team)
    )
    for size in (1, world.size):
        hpcvp.run(long_blend(), folder / str(size), as_written=True, chains=2, ranks_per_chain=size, max_time=1e-6)
    alone, shared = (checkpoint.load(folder / f"{n}/checkpoint.h5").trace.draws[:, :20] for n in (1, world.size))
    assert np.array_equal(alone, shared) and len(np.unique(shared[..., 0])) > 10 and teams[-1] == world.size


def test_a_team_keeps_in_step_through_every_stage(world, model, folder, monkeypatch):
    monkeypatch.setattr("hpcvp.absorber.target.LEAST_SHARED_LINES", 0)
    for size in (1, world.size):
        assert hpcvp.run(model, folder / str(size), as_written=True, chains=2, ranks_per_chain=size)["converged"]
    assert np.array_equal(draws(folder / "1"), draws(folder / str(world.size)))


def test_a_team_of_unlike_cpus_is_refused(world, model, folder, monkeypatch):
    monkeypatch.setattr("hpcvp.api.running.cpu_type", lambda: f"type {world.rank}")
    with pytest.raises(hpcvp.InputError, match="different CPUs"):
        hpcvp.run(model, folder / "out", method="mtm", ranks_per_chain=world.size)


def test_a_signal_to_one_rank_stops_them_all(world, folder):
    def log_density(x):
        if world.rank == 1 and (folder / "checkpoint.h5").exists():
            os.kill(os.getpid(), signal.SIGUSR1)
        return -0.5 * float(x @ x)

    with pytest.raises(hpcvp.Interrupted, match="checkpoint saved"):
        hpcvp.sample(log_density, {"x": (-5, 5)}, folder, method="metropolis", target_ess=100_000)


def test_an_error_on_one_rank_is_raised_on_all(world):
    with pytest.raises(RankError, match=r"(?s)rank 1 of.*ZeroDivisionError"):
        world.on_all(lambda: 1 / (world.rank - 1))


def test_the_root_goes_first_so_that_it_alone_compiles(world, folder):
    def work():
        if world.is_root:
            time.sleep(0.1)
            (folder / "cache").touch()
        return (folder / "cache").exists()

    assert world.root_first(work)


@pytest.mark.parametrize("ranks_per_absorber", [1, 2])
def test_a_catalogue_gives_each_absorber_to_one_group(world, folder, ranks_per_absorber):
    def write():
        table = write_catalogue(folder, 3)
        table.write_text(table.read_text() + "broken,absent.toml\n")
        return table

    mine = []
    options = {
        "method": "mtm",
        "ranks_per_absorber": ranks_per_absorber,
        "announce": lambda name, *_: mine.append(name),
    }
    rows = hpcvp.run_catalogue(world.on_root(write), folder / "out", **options)
    assert [row["status"] for row in rows] == ["converged"] * 3 + ["failed"]
    shares = world.broadcast(world.gather(mine))
    assert sorted(name for share in shares for name in share) == ["a0", "a1", "a2"]
    assert all(shares[:2]) or ranks_per_absorber == 2
    assert hpcvp.read_summary(folder / "out/runs/a2")["ranks"] == ranks_per_absorber

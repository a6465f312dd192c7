"""Work that is confined to a block: its gradient, its bookkeeping, and the basins that are learnt for it."""

from dataclasses import replace

import numpy as np
import pytest
from harness import SIGMAS
from hypothesis import given, settings
from hypothesis import strategies as st
from models import absorber, narrow_among_broad

from hpcvp.absorber.kernel import local_gradient, partial_update
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.modes.clustering import find_basins, unvisited
from hpcvp.absorber.moves.velocity_blocks import MOST_UNITS, choose_blocks, in_long_blends, inside
from hpcvp.absorber.simulation.example_models import metal_absorber
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.formats import builtin_atomic_data
from hpcvp.jit.compiling import NO, compiled
from hpcvp.sampling.chain import Chain, Pooled
from hpcvp.sampling.diagnostics import mcse
from hpcvp.sampling.move_log import MoveLog

FAINTEST = np.array([-np.inf, -np.inf, 10.0])


def settled(model):
    target = AbsorberTarget(Likelihood(model))
    target.settle_on(target.written)
    return target


@pytest.fixture(scope="module")
def long_absorber():
    return settled(metal_absorber(builtin_atomic_data(), 24))


@compiled
def local_slopes(workspace, rows):
    for row in rows:
        partial_update.include(workspace.kernel, workspace.edit, row)
    local_gradient.update_slopes(workspace.kernel, workspace.edit, 1.0)
    partial_update.close(workspace.kernel, workspace.edit, NO)
    return workspace.kernel.scratch.value_slopes


def test_the_local_gradient_gives_the_whole_gradient_in_its_block(long_absorber):
    moves, likelihood = long_absorber.moves, long_absorber.likelihood
    x = long_absorber.written + 0.03 * np.random.default_rng(0).standard_normal(len(long_absorber.written))
    assert moves.step_size_count > 4
    for block in moves.blocks.limits[1:]:
        expected = likelihood.gradient(x)
        coordinates, rows = moves.units.members(inside(x[moves.units.z], block))
        found = local_slopes(moves.workspace, rows)[coordinates]
        assert found == pytest.approx(expected[coordinates], abs=0.003 * np.abs(expected[coordinates]).max())


def test_the_local_gradient_gives_the_whole_gradient_on_a_coarse_grid():
    target = settled(narrow_among_broad())
    moves, expected = target.moves, target.likelihood.gradient(target.written + 0.03)
    for unit in range(len(moves.units.z)):
        coordinates, rows = moves.units.members(np.array([unit]))
        found = local_slopes(moves.workspace, rows)[coordinates]
        assert found == pytest.approx(expected[coordinates], abs=0.01 * np.abs(expected[coordinates]).max())


def test_edits_keep_the_log_likelihood_that_a_whole_evaluation_gives(long_absorber):
    moves, x, rng = long_absorber.moves, long_absorber.written.copy(), np.random.default_rng(0)
    for beta in (1.0, 0.1, 0.03, 1.0):
        before = x.copy()
        kept, _ = moves.sweep(x, 0.0, beta, np.full(moves.step_size_count, 0.5), rng, MoveLog())
        assert (x != before).mean() > 0.5
        assert kept == pytest.approx(long_absorber.log_likelihood(x), abs=1e-6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0.01, 60), st.floats(0.5, 40)), min_size=1, max_size=40))
def test_blocks_are_small_and_leave_nothing_out(clouds):
    gaps, b_kms = np.array(clouds).T
    velocities = np.cumsum(gaps)
    held = [inside(velocities, block) for block in choose_blocks(velocities, b_kms)[0]]
    assert all(0 < len(units) <= MOST_UNITS for units in held)
    assert set(np.concatenate(held)) == set(range(len(clouds))) if held else len(clouds) <= MOST_UNITS


def test_a_blend_is_long_if_two_blocks_cannot_hold_it():
    velocities = np.concatenate([3.0 * np.arange(14), 200 + 3.0 * np.arange(15), 400 + 40.0 * np.arange(20)])
    blocks, _ = choose_blocks(velocities, np.full(len(velocities), 3.0))
    is_long = [200 <= velocities[inside(velocities, block)[0]] < 400 for block in blocks]
    assert in_long_blends(blocks, velocities).tolist() == is_long and sum(is_long) > 4


def two_arrangements(stay):
    """Two clouds whose labels switch at random, and that change arrangement every `stay` draws."""
    rng, truth = np.random.default_rng(0), np.arange(600) // stay % 2
    means = np.array([[[0, 1, 12], [8, 1, 12]], [[4, 2, 12.3], [-6, 0.5, 11]]])
    draws = means[truth] + [0.2, 0.05, 0.03] * rng.standard_normal((600, 2, 3))
    return np.where(rng.random(600)[:, None, None] < 0.5, draws, draws[:, ::-1]), truth


def test_lasting_arrangements_are_told_apart_whatever_the_labels():
    draws, truth = two_arrangements(100)
    basins, found = find_basins(draws, FAINTEST, [])
    assert len(basins) == 2
    assert (found == truth).all() or (found != truth).all()
    assert unvisited(basins, draws[:100]).tolist() == [found[100]]


def test_arrangements_that_mix_quickly_are_one_basin():
    assert len(find_basins(two_arrangements(2)[0], FAINTEST, [])[0]) == 1


@pytest.mark.parametrize(
    "others_kms", [(), (*range(-170, -40, 30), *range(32, 190, 30))], ids=["alone", "across a cut"]
)
def test_mode_jumps_weigh_two_basins_that_nothing_else_connects(others_kms):
    """One cloud to explain two strong lines. The weights are summed on a grid about each."""
    # The others are resolved, or they could turn narrow and saturated, and tip the balance with their damping wings.
    others = [(v_kms, 4, {"MgII": 12.2}) for v_kms in others_kms]
    options = {"half_width_kms": 200 if others else 40}
    lines = [(-12, 2, {"MgII": 11.7}), (12, 2, {"MgII": 11.7004})]
    data = absorber(lines + others, ["MgII 2796"], None, snr=60, **options)
    region, noiseless = data.regions[0], Likelihood(data)
    pixels = region.spectrum.pixels_between(region.lo_a, region.hi_a)
    region.spectrum.flux[pixels] = noiseless.fluxes(noiseless.start)[0]
    model = absorber([(0, 2, {"MgII": 11.7}), *others], ["MgII 2796"], None, **options)
    target = AbsorberTarget(Likelihood(replace(model, regions=data.regions)))
    starts = [target.written + v_kms * np.eye(len(target.written))[0] for v_kms in (-12, 12)]
    target.settle_on(starts[0].copy())
    moves, rng, sizes = target.moves, np.random.default_rng(0), np.full(target.moves.step_size_count, 0.7)
    assert any(starts[0][0] < cut < starts[1][0] for cut in moves.blocks.limits[:, 1]) == bool(others)

    def explore(x):
        moves.sweep(x, 0.0, 1.0, sizes, rng, MoveLog())
        return x.copy()

    draws = np.array([[explore(x) for _ in range(300)] for x in starts])
    assert np.ptp(np.sign(draws[..., 0] - target.written[0]), axis=1).max() == 0

    def evidence(own):
        axes = [mean + sd * np.linspace(-6, 6, 25) for mean, sd in zip(own.mean(0), own.std(0), strict=True)]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
        log_likelihoods = [target.log_likelihood(np.append(x, target.written[3:])) for x in grid]
        return np.logaddexp.reduce(log_likelihoods) + np.log(own.std(0)).sum()

    expected = 1 / (1 + np.exp(evidence(draws[0, :, :3]) - evidence(draws[1, :, :3])))
    known = moves.learn_basins(Pooled(draws, draws[..., 0]), [])
    jump_counts = np.zeros((len(known), 2))
    chain, is_red = Chain(0, rng, draws[0, -1:].copy(), np.zeros(1), sizes[None], jump_counts=jump_counts), []
    for sweep in range(2400):
        explore(chain.positions[0])
        moves.jump(chain, known, sweep)
        is_red.append(chain.positions[0, 0] > target.written[0])
    is_red = np.reshape(is_red, (4, -1)).astype(float)
    assert 0.1 < expected < 0.4 or 0.6 < expected < 0.9
    assert mcse(is_red) < 0.025
    assert is_red.mean() == pytest.approx(expected, abs=SIGMAS * mcse(is_red))

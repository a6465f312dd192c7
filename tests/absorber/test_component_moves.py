"""The absorber's own moves: on the prior alone, and on posteriors that can be found by brute force."""

from dataclasses import replace

import numpy as np
import pytest
from harness import SIGMAS, assert_invariant, broken, discrepancy
from models import absorber, with_parameter

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import Broadening, Kind, Parameter
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.modes import mode_jump
from hpcvp.absorber.modes.catalogue import BlockBasins
from hpcvp.absorber.moves import scaled_hmc, split_merge
from hpcvp.absorber.moves.anchored_scales import AnchoredScales
from hpcvp.absorber.moves.scaled_hmc import NO_REFERENCE, Part
from hpcvp.absorber.moves.velocity_blocks import inside
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.sampling.diagnostics import mcse
from hpcvp.sampling.move_log import MoveLog

NARROW = Limits(log_n=(10.3, 12.3), b_min_kms=1.5, b_max_kms=8, velocity_kms=9, constant_ppm=(-100, 100))
MOVES = ["paths", "anchored paths", "window paths", "swaps", "rebirths", "mode jumps"]
CLOUDS = [(-2, 3, {"MgII": 11.7, "FeII": 11.6}), (0, 3, {"MgII": 11.5}), (3, 3, {"MgII": 11.3, "FeII": 11.4})]


def settled(model):
    target = AbsorberTarget(Likelihood(model))
    target.settle_on(target.written)
    target.anchored = AnchoredScales(target.likelihood, target.moves.scales)
    return target


@pytest.fixture
def short_jumps(monkeypatch):
    """Long annealing would itself mend a wrong Hastings factor, and hide it."""
    monkeypatch.setattr(mode_jump, "LEVELS_PER_COORDINATE", 0.4)


def made_up_basins(target):
    """Two basins of two clouds that owe nothing to the posterior: mode jumps are exact however poor the Gaussians."""
    middle = target.written[target.moves.cloud_index.z[1]]
    means = np.array([[[-2, 1, 11.4, 11.5], [1, 1.3, 11, 11.2]], [[0, 0.8, 11.8, 10.9], [-3, 1.7, 11.8, 11.8]]])
    means[..., 0] += middle
    sd = np.broadcast_to([[[3, 0.5, 0.6, 0.6]], [[2.5, 0.3, 0.35, 0.35]]], means.shape)
    presence = np.broadcast_to([[1 - 1e-3, 1 - 1e-3, 0.7, 0.99], [1 - 1e-3, 1 - 1e-3, 0.4, 0.99]], means.shape)
    covariances = np.array([np.outer(s, s) * (0.8 * np.eye(8) + 0.2) for s in sd.reshape(2, 8)])
    return BlockBasins(0, np.arange(2), np.array([0.7, 0.3]), np.stack([means, sd, presence], 1), covariances, 1.0, 1.0)


def moves_of(target, beta):
    moves, betas = target.moves, np.full(3, beta)
    workspace, scales, cloud_index = moves.workspace, moves.scales, moves.cloud_index
    window = target.written[cloud_index.z[len(cloud_index.z) // 2]] + np.array([-7.0, 5.0])

    def jump(swap_share):
        def move(x, rng):
            target.log_likelihood(x)
            split_merge.step(workspace, cloud_index, (0, len(cloud_index.z)), x, beta, 150, swap_share, rng)

        return move

    def paths(x, rng):
        scaled_hmc.run(workspace, scales, moves.whole, NO_REFERENCE, x, betas, 0.5, 12, rng)

    def anchored_paths(x, rng):
        for _ in betas:
            scaled_hmc.run(
                workspace, target.anchored.about(x, rng), moves.whole, NO_REFERENCE, x, betas[:1], 0.5, 12, rng
            )

    def window_paths(x, rng):
        target.log_likelihood(x)
        coordinates, rows = moves.units.members(inside(x[moves.units.z], window))
        if len(rows):
            part = Part(coordinates, rows, window, np.ones(len(coordinates)))
            scaled_hmc.run(workspace, scales, part, NO_REFERENCE, x, betas, 0.5, 12, rng)

    def jump_modes(x, rng):
        target.log_likelihood(x)
        for _ in range(6 * (len(inside(x[cloud_index.z], window)) == 2)):
            mode_jump.step(workspace, scales, cloud_index, made_up_basins(target), window, x, 0.8, rng)

    return dict(zip(MOVES, (paths, anchored_paths, window_paths, jump(1.0), jump(0.0), jump_modes), strict=True))


def two_inside(draw, target):
    """Mode jumps keep the number of clouds in their window, so exact draws with that number must stay exact."""
    z = target.moves.cloud_index.z
    lo, hi = target.written[z[1]] + np.array([-7.0, 5.0])

    def chosen(rng, count):
        x = draw(rng, 4 * count)
        return x[((x[:, z] >= lo) & (x[:, z] < hi)).sum(axis=1) == 2][:count]

    return chosen


def chains_for(name):
    return 1500 if name == "mode jumps" else 4000


def starts_for(name, target):
    return two_inside(uniform(target.density), target) if name == "mode jumps" else uniform(target.density)


def uniform(density):
    return lambda rng, count: rng.uniform(density.prior.lower, density.prior.upper, (count, len(density.prior.lower)))


@pytest.fixture(scope="module")
def without_likelihood():
    """The moves keep the scales that they took from the data, and the data are then switched off."""
    target = settled(absorber(CLOUDS, ("MgII 2796", "FeII 2382"), half_width_kms=15, pixel_kms=2.5, limits=NARROW))
    target.likelihood.kernel.pixels.inverse_error[:] = 0
    return target


@pytest.mark.parametrize("name", MOVES)
def test_move_samples_the_prior(without_likelihood, short_jumps, name):
    assert_invariant(moves_of(without_likelihood, 1.0)[name], starts_for(name, without_likelihood), chains_for(name))


def test_the_harness_fails_mode_jumps_without_their_hastings_factors(without_likelihood, short_jumps, monkeypatch):
    monkeypatch.setattr("hpcvp.sampling.truncated_gaussian.log_weight", lambda gaussian, x: 0.0)
    monkeypatch.setattr(
        mode_jump.Attempt, "aim", lambda *arguments, aim=mode_jump.Attempt.aim: (aim(*arguments)[0], 0.0)
    )
    move = moves_of(without_likelihood, 1.0)["mode jumps"]
    assert discrepancy(move, starts_for("mode jumps", without_likelihood), chains_for("mode jumps"))[0] > SIGMAS


def test_the_harness_fails_rebirths_with_a_wrong_jacobian(without_likelihood, monkeypatch):
    monkeypatch.setattr(split_merge, "step", broken(split_merge, "(1 - share) ** 2 * host_b2 / b2", "1.0").step)
    move = moves_of(without_likelihood, 1.0)["rebirths"]
    assert discrepancy(move, uniform(without_likelihood.density), 4000)[0] > SIGMAS


def test_paths_follow_gaussian_priors():
    model = absorber(CLOUDS[:1], ("MgII 2796", "FeII 2382"), half_width_kms=15, pixel_kms=2.5, limits=NARROW)
    target = settled(with_parameter(with_parameter(model, "b_0", gaussian=(4.0, 0.5)), "dalpha_ppm", gaussian=(20, 10)))
    target.likelihood.kernel.pixels.inverse_error[:] = 0

    def draw(rng, count):
        x = uniform(target.density)(rng, count)
        x[:, target.names.index("b_0")] = np.log(np.clip(rng.normal(4.0, 0.5, count), 1.5, 8))
        x[:, target.names.index("dalpha_ppm")] = rng.normal(20, 10, count)
        return x

    assert_invariant(moves_of(target, 1.0)["paths"], draw)


@pytest.mark.parametrize("name", MOVES)
def test_move_leaves_a_blended_posterior_invariant(name):
    """A truth drawn from the prior is an exact draw from the posterior of the data that it makes (Geweke 2004)."""
    model = absorber(CLOUDS, ("MgII 2796", "FeII 2382"), half_width_kms=15, pixel_kms=2.5, snr=30, limits=NARROW)
    target = settled(model)
    pixels, move, changes = target.likelihood.kernel.pixels, moves_of(target, 1.0)[name], []

    def with_new_data(x, rng):
        target.log_likelihood(x)
        pixels.flux[:] = pixels.model + rng.standard_normal(len(pixels.flux)) / 30
        before = target.log_likelihood(x)
        move(x, rng)
        changes.append(target.log_likelihood(x) - before)

    worst, moved = discrepancy(with_new_data, starts_for(name, target), chains_for(name))
    assert moved > (
        0.25 if name == "mode jumps" else 0.4
    )  # two clouds of three are alike, and trade places half the time
    assert worst < SIGMAS
    assert abs(np.mean(changes)) < SIGMAS * np.std(changes) / np.sqrt(len(changes))


def warm_with_gaussian_priors():
    """Each cloud's b is tied thermally, by a share of its own."""
    model = absorber(CLOUDS, ("MgII 2796", "FeII 2382"), half_width_kms=15, pixel_kms=2.5, snr=30, limits=NARROW)
    shares = {f"share_{c.b}": Parameter(f"share_{c.b}", Kind.THERMAL_FRACTION, 0.5, 0.0, 1.0) for c in model.components}
    components = [
        replace(c, broadening=Broadening(24.3, "thermal_fraction", thermal_fraction=f"share_{c.b}"))
        for c in model.components
    ]
    model = replace(model, parameters=model.parameters | shares, components=tuple(components))
    return with_parameter(with_parameter(model, "b_0", gaussian=(4.0, 1.0)), "log_n_FeII_2", gaussian=(11.5, 0.3))


@pytest.mark.parametrize(("name", "beta"), [*((name, 0.3) for name in MOVES[:-1]), ("mode jumps", 1.0), ("sweep", 0.3)])
def test_move_is_exact_when_hot_with_gaussian_priors_and_thermal_ties(name, beta):
    """Noise that is larger by 1/√β makes the tempered posterior a true one. Mode jumps are made only at β = 1."""
    target = settled(warm_with_gaussian_priors())
    pixels, prior = target.likelihood.kernel.pixels, target.density.prior

    def sweep(x, rng):
        step_sizes = np.full(target.moves.step_size_count, 0.5)
        target.moves.sweep(x, target.log_likelihood(x), beta, step_sizes, rng, MoveLog())

    def draw(rng, count):
        x = uniform(target.density)(rng, count)
        for parameter, to_coordinate in (("b_0", np.log), ("log_n_FeII_2", np.array)):
            i, given = target.names.index(parameter), target.model.parameters[parameter]
            values = rng.normal(*given.gaussian, 2 * count)
            x[:, i] = to_coordinate(values[(values > given.lower) & (values < given.upper)][:count])
        return np.clip(x, prior.lower, prior.upper)

    def with_new_data(x, rng):
        target.log_likelihood(x)
        pixels.flux[:] = pixels.model + rng.standard_normal(len(pixels.flux)) / 30 / np.sqrt(beta)
        move(x, rng)

    move = sweep if name == "sweep" else moves_of(target, beta)[name]
    starts = two_inside(draw, target) if name == "mode jumps" else draw
    worst, moved = discrepancy(with_new_data, starts, chains_for(name) // 2)
    assert moved > 0.2
    assert worst < SIGMAS


def test_two_basins_get_their_brute_force_weights(tmp_path):
    """One cloud to explain two lines: it sits on either, behind a barrier of some 30 in χ²."""
    data = absorber([(-9, 2, {"MgII": 11.2}), (9, 2, {"MgII": 11.206})], ["MgII 2796"], None, snr=60)
    region, noiseless = data.regions[0], Likelihood(data)
    region.spectrum.flux[region.spectrum.pixels_between(region.lo_a, region.hi_a)] = noiseless.fluxes(noiseless.start)[
        0
    ]
    limits = Limits(log_n=(10.0, 12.0), b_min_kms=1.0, b_max_kms=4.0)
    model = replace(absorber([(0, 2, {"MgII": 11.2})], ["MgII 2796"], None, limits=limits), regions=data.regions)
    likelihood = Likelihood(model)
    bounds = zip(likelihood.density.prior.lower, likelihood.density.prior.upper, (120, 10, 70), strict=True)
    axes = [lo + (hi - lo) * (np.arange(count) + 0.5) / count for lo, hi, count in bounds]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    chi2 = np.array([likelihood.chi2(x) for x in grid])
    weights, middle = np.exp((chi2.min() - chi2) / 2), axes[0].mean()
    expected = weights[grid[:, 0] > middle].sum() / weights.sum()
    assert 0.03 < expected < 0.97
    assert chi2[np.abs(grid[:, 0] - middle) < 1].min() - chi2.min() > 20

    assert hpcvp.run(model, tmp_path, as_written=True, target_ess=8000, max_time=120)["converged"]
    is_red = (hpcvp.load_result(tmp_path).draws["z_0"] > model.parameters["z_0"].value).astype(float)
    assert mcse(is_red) < 0.04
    assert is_red.mean() == pytest.approx(expected, abs=4 * mcse(is_red))

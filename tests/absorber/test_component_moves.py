"""The absorber's own moves: on the prior alone, and on posteriors that can be found by brute force."""

from dataclasses import replace

import numpy as np
import pytest
from harness import SIGMAS, assert_invariant, discrepancy
from models import absorber, with_parameter

import hpcvp
from hpcvp.absorber import jumps, scaled_hamiltonian
from hpcvp.absorber.likelihood import Likelihood
from hpcvp.absorber.priors import Limits
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.sampling.diagnostics import mcse

NARROW = Limits(log_n=(10.3, 12.3), b_min_kms=1.5, b_max_kms=8, velocity_kms=9, constant_ppm=(-100, 100))
CLOUDS = [(-2, 3, {"MgII": 11.7, "FeII": 11.6}), (0, 3, {"MgII": 11.5}), (3, 3, {"MgII": 11.3, "FeII": 11.4})]


def settled(model):
    target = AbsorberTarget(Likelihood(model))
    target.settle_on(target.written)
    return target


def moves_of(target, beta):
    density, explorer = target.density, target.explorer

    def jump(swap_share):
        return lambda x, rng: jumps.step(
            target.likelihood.kernel, density, explorer.layout, x, beta, 150, swap_share, rng
        )

    def paths(x, rng):
        current = target.log_likelihood(x)
        for _ in range(3):
            current, _ = scaled_hamiltonian.step(density, explorer.scales, x, current, beta, 0.5, 12, rng)

    return {"paths": paths, "swaps": jump(1.0), "rebirths": jump(0.0)}


def uniform(density):
    return lambda rng, count: rng.uniform(density.lower, density.upper, (count, len(density.lower)))


@pytest.fixture(scope="module")
def without_likelihood():
    """The moves keep the scales that they took from the data, and the data are then switched off."""
    target = settled(absorber(CLOUDS, ("MgII 2796", "FeII 2382"), half_width_kms=15, pixel_kms=2.5, limits=NARROW))
    target.likelihood.kernel.pixels.inverse_error[:] = 0
    return target


@pytest.mark.parametrize("name", ["paths", "swaps", "rebirths"])
def test_move_samples_the_prior(without_likelihood, name):
    assert_invariant(moves_of(without_likelihood, 1.0)[name], uniform(without_likelihood.density), 4000)


def test_the_harness_fails_rebirths_without_their_hastings_factor(without_likelihood):
    density, layout = without_likelihood.density, without_likelihood.explorer.layout

    def broken(x, rng):
        for j, host in ((0, 1), (1, 2), (2, 0)):
            trial = x.copy()
            trial[layout.z[j]] = x[layout.z[host]] + rng.standard_normal()
            if density.lower[layout.z[j]] < trial[layout.z[j]] < density.upper[layout.z[j]]:
                x[:] = trial

    assert discrepancy(broken, uniform(density), 4000)[0] > SIGMAS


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


@pytest.mark.parametrize("name", ["paths", "swaps", "rebirths"])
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

    worst, moved = discrepancy(with_new_data, uniform(target.density), 4000)
    assert moved > 0.4  # two clouds of three are alike, and trade places half the time
    assert worst < SIGMAS
    assert abs(np.mean(changes)) < SIGMAS * np.std(changes) / np.sqrt(len(changes))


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
    bounds = zip(likelihood.density.lower, likelihood.density.upper, (120, 10, 70), strict=True)
    axes = [lo + (hi - lo) * (np.arange(count) + 0.5) / count for lo, hi, count in bounds]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    chi2 = np.array([likelihood.chi2(x) for x in grid])
    weights, middle = np.exp((chi2.min() - chi2) / 2), axes[0].mean()
    expected = weights[grid[:, 0] > middle].sum() / weights.sum()
    assert 0.03 < expected < 0.97
    assert chi2[np.abs(grid[:, 0] - middle) < 1].min() - chi2.min() > 20

    assert hpcvp.run(model, tmp_path, target_ess=2000, max_time=60)["converged"]
    is_red = (hpcvp.load_result(tmp_path).draws["z_0"] > model.parameters["z_0"].value).astype(float)
    assert mcse(is_red) < 0.04
    assert is_red.mean() == pytest.approx(expected, abs=4 * mcse(is_red))

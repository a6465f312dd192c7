"""Marginalised runs as users make them."""

from dataclasses import replace

import numpy as np
import pytest
from models import THREE_CLOUDS, absorber

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.marginal import pool
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.absorber.marginal.method import Marginalised
from hpcvp.absorber.marginal.target import MarginalTarget
from hpcvp.absorber.simulation.example_models import hydrogen_absorber
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.formats import builtin_atomic_data
from hpcvp.sampling.chain import Pooled, Stage
from hpcvp.sampling.team import Team

QUICK = {"target_ess": 100, "chains": 2, "max_time": 120}
ONE_CLOUD = [(0, 4, {"MgII": 12.4, "FeII": 12.3})]


def small(dalpha_ppm=0.0):
    return absorber(ONE_CLOUD, ("MgII 2796", "FeII 2382"), dalpha_ppm, 25, pixel_kms=2.5)


@pytest.fixture(scope="module")
def wrong_model(tmp_path_factory):
    """It lacks a cloud that is rich in iron, its continuum is 6% too low, and its errors are 1.4 times too small."""
    clouds = [(-14, 4, {"MgII": 12.5, "FeII": 12.3}), (8, 3, {"MgII": 12.6, "FeII": 12.3})]
    truth = absorber([*clouds, (14, 3, {"MgII": 11.2, "FeII": 11.9})], dalpha_ppm=7.0, pixel_kms=2.0, snr=100)
    spectrum = truth.regions[0].spectrum
    spectrum.flux[:] *= 1.06
    spectrum.error[:] *= 1.06 / 1.4
    model = replace(absorber(clouds, pixel_kms=2.0), regions=truth.regions)
    folder = tmp_path_factory.mktemp("wrong")
    return hpcvp.run(model, folder, **QUICK), folder


def test_the_default_holds_the_truth_where_the_written_model_is_far_off(wrong_model):
    summary, _ = wrong_model
    row = summary["parameters"]["dalpha_ppm"]
    assert summary["converged"]
    assert summary["marginalised"]
    assert abs(row["optimiser"] - 7) > 8 * row["optimiser_error"]
    assert abs(row["mean"] - 7) < 3 * row["sd"] < 20
    assert summary["parameters"]["noise_scale"]["mean"] == pytest.approx(1.4, abs=0.25)
    assert summary["parameters"]["continuum_region_1"]["mean"] == pytest.approx(1.06, abs=0.01)
    assert any("continuum is not at 1 in 4 of 4 regions" in sentence for sentence in summary["findings"])
    total = summary["derived"]["total_log_n_FeII"]
    assert total["mean"] == pytest.approx(np.log10(2 * 10**12.3 + 10**11.9), abs=4 * total["sd"])


def test_as_written_a_continuum_that_is_far_off_is_refused(tmp_path):
    model = absorber(THREE_CLOUDS, snr=100)
    model.regions[0].spectrum.flux[:] *= 0.94
    with pytest.raises(hpcvp.InputError, match=r"the continuum is at 0\.9[34]"):
        hpcvp.run(model, tmp_path, as_written=True)


def test_the_representative_model_fits_as_the_draws_do_in_both_formats(wrong_model):
    summary, folder = wrong_model
    chi2 = summary["derived"]["chi2"]
    for name in ("representative.toml", "representative.13"):
        assert abs(hpcvp.check(folder / name)["chi2"] - chi2["mean"]) < 4 * chi2["sd"]
    assert hpcvp.check(folder / "best_fit.toml")["chi2"] == pytest.approx(summary["best_chi2"], rel=1e-4)


def test_the_profile_shows_the_true_depth_and_the_constraint_lies_at_the_lines(wrong_model):
    (profile,) = hpcvp.load_result(wrong_model[1]).data["profiles"]
    median = profile["tau_quantiles"][2, profile["transitions"].index("MgII 2796")]
    blue = np.abs(profile["velocity_kms"] + 14) < 11
    assert np.trapezoid(median[blue], profile["velocity_kms"][blue]) == pytest.approx(
        2.654e-15 * 0.6155 * 2796.35 * 10**12.5, rel=0.1
    )
    centres = profile["constraint_edges_kms"][:-1] + 2
    assert profile["constraint_shares"][(centres > -26) & (centres < 24)].sum() > 0.95


def test_a_run_that_is_stopped_gives_the_draws_of_one_that_is_not(tmp_path):
    hpcvp.run(small(), tmp_path / "whole", **QUICK)
    assert not hpcvp.run(small(), tmp_path / "stopped", **QUICK | {"max_time": 0.01})["converged"]
    hpcvp.run(small(), tmp_path / "stopped", **QUICK)
    whole, stopped = (hpcvp.load_result(tmp_path / name).draws["dalpha_ppm"] for name in ("whole", "stopped"))
    assert np.array_equal(whole, stopped)


def test_a_stored_run_goes_on_as_it_began(tmp_path):
    assert not hpcvp.run(small(), tmp_path / "written", as_written=True, max_time=0.01)["marginalised"]
    assert not hpcvp.run(small(), tmp_path / "written", max_time=0.02)["marginalised"]
    with pytest.raises(hpcvp.InputError, match="Drop --marginalise to resume"):
        hpcvp.run(small(), tmp_path / "written", marginalise=True)


def test_a_model_with_no_constant_is_marginalised_only_on_request(tmp_path):
    assert not hpcvp.run(small(None), tmp_path / "default", max_time=0.01)["marginalised"]
    summary = hpcvp.run(small(None), tmp_path / "asked", marginalise=True, **QUICK)
    assert summary["converged"]
    assert summary["headline"] == ["total_log_n_MgII", "total_log_n_FeII"]
    with pytest.raises(hpcvp.InputError, match="samples only a written model"):
        hpcvp.run(small(), tmp_path / "mtm", marginalise=True, method="mtm")


def test_a_pool_that_fills_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "SPARE_SLOTS", 0)
    monkeypatch.setattr(pool, "SLOTS_PER_KNOT", 0)
    summary = hpcvp.run(small(), tmp_path, **QUICK)
    assert not summary["converged"]
    assert "filled all its 2 slots" in summary["reasons"][0]


@pytest.fixture(scope="module")
def method():
    written = AbsorberTarget(Likelihood(absorber(THREE_CLOUDS)))
    target = MarginalTarget(written, Assumptions())
    target.settle_on(written.written)
    return Marginalised(target, hpcvp.Settings(), Team())


@pytest.mark.parametrize(("forest_lines", "is_judged"), [(1, True), (5, False)])
def test_the_verdict_does_not_wait_for_the_likelihood_of_a_forest(forest_lines, is_judged):
    model = hydrogen_absorber(builtin_atomic_data(), 4, 0.0, forest_lines=forest_lines)
    target = MarginalTarget(AbsorberTarget(Likelihood(model)), Assumptions())
    draws = np.random.default_rng(0).random((2, 30, len(target.names)))
    judged = [name for test in target.requirements(draws, draws[..., 0], 400) for name in test.quantities]
    assert judged == ["dmu_ppm", *["-2 ln L"] * is_judged, "detected_clouds"]


def made_up(method):
    rng = np.random.default_rng(0)
    draws = np.tile(method.starts[1], (4, 400, 1))
    draws[..., 0] = rng.standard_normal((4, 400))
    draws[..., method.moves.marginal.detected] = 8
    return Pooled(draws, 4 * rng.standard_normal((4, 400)))


def test_half_of_the_chains_start_with_no_clouds_and_must_agree_with_the_rest(method):
    counts = [method.starting_point(index, None)[method.moves.switches].sum() for index in range(3)]
    assert counts == [0, 3, 0]
    pooled = made_up(method)
    assert not list(method.objections(Stage("sampling", 400), pooled))
    pooled.draws[0::2, :, 0] += 0.4
    assert "begun with no clouds differ" in next(method.objections(Stage("sampling", 400), pooled))


def test_only_a_chain_that_fewer_clouds_cannot_excuse_is_cooled_again_and_that_is_reported(method):
    pooled = made_up(method)
    assert method.next_stage(Stage("tuning", 400), pooled).is_last
    pooled.log_likelihoods[1:3] -= 50
    pooled.draws[1, :, method.moves.marginal.detected] = 4
    again = method.next_stage(Stage("tuning", 400), pooled)
    assert again.name == "cooling"
    assert again.sweeps > method.first_stage(4).sweeps
    assert np.isfinite(again.starts[:, 0]).tolist() == [False, False, True, False]
    assert "cooled again" in method.findings(again, pooled)[0]

"""What a run writes, as users open it."""

import json
import shutil
import warnings
from dataclasses import replace

import h5py
import numpy as np
import pytest
from models import THREE_CLOUDS, absorber, with_parameter

import hpcvp
from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit, minimise
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.ensemble.state import Trace
from hpcvp.results.report.run_page import run_page
from hpcvp.results.text import as_text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    hpcvp.run(absorber(THREE_CLOUDS, dalpha_ppm=12.0), folder, seed=4, as_written=True, max_time=60)
    return folder


def test_arviz_opens_the_posterior_and_agrees_with_the_summary(folder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    data, summary = arviz.from_netcdf(folder / "posterior.h5"), json.loads((folder / "summary.json").read_text())
    dalpha = summary["parameters"]["dalpha_ppm"]
    assert data.posterior["dalpha_ppm"].dims == ("chain", "draw")
    assert float(data.posterior["dalpha_ppm"].mean()) == pytest.approx(dalpha["mean"])
    assert float(arviz.ess(data, var_names=["dalpha_ppm"])["dalpha_ppm"]) == pytest.approx(dalpha["ess"], rel=0.01)
    assert float(arviz.rhat(data, var_names=["dalpha_ppm"])["dalpha_ppm"]) == pytest.approx(dalpha["rhat"], abs=1e-4)


def test_the_file_records_how_it_was_made(folder):
    with h5py.File(folder / "posterior.h5") as file:
        assert file.attrs["format_version"] == 4
    result = hpcvp.load_result(folder)
    assert result.provenance["settings"]["seed"] == 4
    assert result.priors["lower"][result.priors["names"].index("b_0")] == pytest.approx(0.5)
    assert result.stages[-1]["covariance"].shape == (13, 13)
    assert len(result.provenance["atomic_data_sha256"]) == 64


def test_each_move_is_on_record_for_each_chain_and_stage_with_the_tuning(folder):
    result = hpcvp.load_result(folder)
    cooling, sampling = result.stages[0], result.stages[-1]
    paths = cooling["moves"]["whole Hamiltonian path"]
    assert paths["tried"].tolist() == [cooling["steps"] * cooling["replicas"]] * 4
    assert (paths["accepted"] + paths["diverged"] < paths["tried"]).all() and (paths["seconds"] > 0).all()
    shaped = result.summary["stages"][-1]["moves"]["shaped Hamiltonian path"]
    assert shaped["tried"] == 4 * sampling["steps"]
    assert shaped["accepted"] / shaped["tried"] == pytest.approx(result.summary["acceptance"])
    assert result.provenance["tuning"]["plan"]["cooling_sweeps"] == cooling["steps"]
    (table,) = next(section.parts for section in run_page(result).sections if section.title == "Moves")
    assert {"swap", "split-merge", "replica exchange"} < {row[1] for row in table.rows}


def test_a_gaussian_posterior_confirms_the_optimiser(folder):
    summary = hpcvp.read_summary(folder)
    dalpha = summary["parameters"]["dalpha_ppm"]
    assert summary["converged"] and summary["start_is_best_minimum"] and dalpha["is_gaussian"]
    assert dalpha["width_ratio"] == pytest.approx(1, abs=0.1)
    assert not (summary["unmixed"] or summary["prior_limited"] or summary["unneeded_components"] or summary["poor_fit"])


def test_the_mean_is_that_of_importance_sampling(folder):
    likelihood, rng = Likelihood(absorber(THREE_CLOUDS, dalpha_ppm=12.0)), np.random.default_rng(0)
    fit, normals = describe_fit(likelihood, minimise(likelihood, likelihood.start)), rng.standard_normal((40_000, 13))
    points = fit.x + 1.15 * normals @ np.linalg.cholesky(np.linalg.inv(fit.precision)).T
    weights = np.exp(((normals**2).sum(axis=1) + fit.chi2 - np.array([likelihood.chi2(x) for x in points])) / 2)
    mean = np.average(points[:, 0], weights=weights)
    error = np.linalg.norm(weights * (points[:, 0] - mean)) / weights.sum()
    dalpha = hpcvp.read_summary(folder)["parameters"]["dalpha_ppm"]
    assert dalpha["mean"] == pytest.approx(mean, abs=4 * np.hypot(error, dalpha["mcse"]))
    assert error < 0.05


def test_switched_labels_are_sorted_out(folder):
    draws = hpcvp.load_result(folder).draws
    assert draws["z_0"].max() < draws["z_1"].min() and draws["z_1"].max() < draws["z_2"].min()


def test_a_better_minimum_is_found_reported_and_written(tmp_path):
    truth = absorber([(-6, 2, {"MgII": 12.5, "FeII": 12.3}), (7, 2, {"MgII": 11.7, "FeII": 11.5})])
    poor = absorber([(-6, 2, {"MgII": 12.5, "FeII": 12.3}), (-7, 0.6, {"MgII": 8.0, "FeII": 8.0})])
    summary = hpcvp.run(replace(poor, regions=truth.regions), tmp_path, as_written=True, max_time=60)
    assert not summary["start_is_best_minimum"]
    assert summary["best_chi2"] == pytest.approx(hpcvp.fit(truth)["chi2"], abs=0.1)
    for name in ("best_fit.toml", "best_fit.13"):
        assert hpcvp.check(tmp_path / name)["chi2"] == pytest.approx(summary["best_chi2"], abs=0.05)
    assert "not in the best minimum" in as_text(summary)
    for name in ("z_0", "z_1"):  # the two clouds trade labels, and the best fit must follow the posterior's
        row = summary["parameters"][name]
        assert row["best_fit"] == pytest.approx(row["median"], abs=3 * row["sd"])


def test_spare_components_tight_limits_and_a_poor_fit_are_named(tmp_path):
    model = absorber([(0, 3, {"MgII": 12.7, "FeII": 12.5}), (25, 2, {"MgII": 8.5})], limits=Limits(velocity_kms=5))
    model = replace(with_parameter(model, "b_0", value=3.1, lower=3.1), error_scale=0.7)
    summary = hpcvp.run(model, tmp_path, as_written=True, max_time=60)
    dalpha = summary["parameters"]["dalpha_ppm"]
    assert list(summary["unneeded_components"]) == ["z_1"]
    assert summary["prior_limited"]["b_0"] == ["lower"]
    assert summary["poor_fit"]
    assert dalpha["sd_scaled"] == pytest.approx(dalpha["sd"] / 0.7, rel=0.15)


def test_a_fixed_sum_does_not_hold_up_convergence(tmp_path):
    model = with_parameter(absorber(THREE_CLOUDS), "log_n_FeII_1", free=False, value=12.86)
    rows = [
        replace(c, minus=("log_n_FeII_0", "log_n_FeII_2")) if c.log_n == "log_n_FeII_1" else c for c in model.components
    ]
    summary = hpcvp.run(replace(model, components=tuple(rows)), tmp_path, as_written=True, max_time=60)
    assert summary["converged"]
    assert "total_log_n_FeII" not in summary["derived"]


@pytest.mark.parametrize("seed", range(3))
def test_no_chain_is_left_on_the_saturated_branch_of_the_curve_of_growth(tmp_path, seed):
    model = absorber([(0, 3, {"MgII": 12.9, "FeII": 12.7})], snr=30, pixel_kms=2.5)
    assert hpcvp.run(model, tmp_path, seed=seed, as_written=True, max_time=60)["converged"]
    assert hpcvp.load_result(tmp_path).draws["b_0"].min() > 2


def test_a_newer_format_is_refused(folder, tmp_path):
    shutil.copy(folder / "posterior.h5", tmp_path)
    with h5py.File(tmp_path / "posterior.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(hpcvp.InputError, match="newer"):
        hpcvp.load_result(tmp_path)


def test_a_trace_stays_bounded_and_evenly_spaced():
    trace = Trace.empty(4, 0)
    for first in range(0, 100_000, 700):
        numbers = np.arange(first + 1, first + 701)
        trace.extend(np.tile(numbers[numbers % trace.stride == 0, None], (4, 1, 1)), 2048)
    assert 1024 <= trace.draws.shape[1] <= 2048
    assert (trace.draws[0, :, 0] == trace.stride * np.arange(1, trace.draws.shape[1] + 1)).all()

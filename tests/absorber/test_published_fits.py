"""Real spectra: what VPFIT printed, and the slow reference."""

import csv

import pytest
import reference

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood

FITS = [("alpha", row) for row in range(8)] + [("q1009", row) for row in range(5)]


@pytest.mark.parametrize(("folder", "row"), FITS)
def test_counts_and_chi2(reference_data, folder, row):
    with (reference_data / folder / "published.csv").open() as file:
        published = list(csv.DictReader(file))[row]
    model = hpcvp.load_model(reference_data / folder / published["model"])
    result = hpcvp.check(model)
    assert result["pixels"] == int(published["pixels"])
    assert result["free_parameters"] == int(published["free_parameters"])
    assert result["chi2"] == pytest.approx(float(published["chi2"]), abs=0.5)
    likelihood = Likelihood(model)
    assert result["chi2"] == pytest.approx(
        reference.chi2(likelihood, reference.fluxes(likelihood, step_kms=0.15)), abs=0.1
    )


@pytest.mark.parametrize("method", ["auto", "mtm"])
def test_easy_posterior_is_the_one_that_emcee_and_cobaya_find(reference_data, tmp_path, method):
    summary = hpcvp.run(
        reference_data / "easy/model.13", tmp_path, method=method, as_written=True, target_ess=1000, max_time=90
    )
    dalpha = summary["parameters"]["dalpha_ppm"]
    assert summary["converged"]
    assert dalpha["mean"] == pytest.approx(-6.3, abs=0.05 + 3 * dalpha["mcse"])
    assert dalpha["sd"] == pytest.approx(3.5, abs=0.05 + 3 * dalpha["mcse"])


@pytest.mark.parametrize("method", ["auto", "mtm"])
def test_a_short_run_on_a_rough_posterior_does_not_claim_convergence(reference_data, tmp_path, method):
    summary = hpcvp.run(
        reference_data / "alpha/J0120+2133_HIRES/z1.324.13", tmp_path, method=method, as_written=True, max_time=5
    )
    assert not summary["converged"]
    assert "--max-time" in summary["reasons"][-1]
    assert summary["start_chi2"] == pytest.approx(1849.34, abs=0.5)
    assert hpcvp.check(tmp_path / "best_fit.toml")["chi2"] == pytest.approx(summary["best_chi2"], abs=0.5)


def test_every_published_template_simulates_and_checks(reference_data):
    with (reference_data / "models/published.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        result = hpcvp.check(hpcvp.simulate(reference_data / "models" / row["model"], snr=50, seed=1))
        assert result["free_parameters"] == int(row["free_parameters"])
        assert result["chi2"] == pytest.approx(result["pixels"], abs=5 * (2 * result["pixels"]) ** 0.5)
    assert len(rows) == 16

import numpy as np
import pytest
import reference
from models import THREE_CLOUDS, absorber, with_parameter
from scipy.optimize import least_squares

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood


@pytest.mark.parametrize("injected_ppm", [-40.0, 25.0])
def test_injected_dalpha_comes_back_from_the_references_spectra(injected_ppm):
    model = absorber(THREE_CLOUDS, dalpha_ppm=injected_ppm, snr=300)
    for region, flux in zip(model.regions, reference.fluxes(Likelihood(model)), strict=True):
        region.spectrum.flux[region.spectrum.pixels_between(region.lo_a, region.hi_a)] = flux
    result = hpcvp.fit(model.with_values({"dalpha_ppm": 0.0}))
    assert result["dalpha_ppm"] == pytest.approx(injected_ppm, abs=0.05)


def test_minimum_and_errors_match_scipy_on_the_reference():
    model = absorber(THREE_CLOUDS[:2], ("MgII 2796", "FeII 2382"))
    likelihood = Likelihood(model)

    def residuals(offsets):
        values = likelihood.coordinates.to_users(likelihood.start + offsets - 1)
        moved = model.with_values(dict(zip((p.name for p in model.free), values, strict=True)))
        pairs = zip(likelihood.pixels, reference.fluxes(likelihood, moved, 0.3), strict=True)
        return np.concatenate([(pixels.flux - flux) / pixels.error for pixels, flux in pairs])

    expected = least_squares(residuals, np.ones(len(model.free)), diff_step=1e-4)
    result = hpcvp.fit(model)
    assert result["chi2"] == pytest.approx(2 * expected.cost, abs=0.02)
    assert result["dalpha_ppm"] == pytest.approx(expected.x[0] - 1, abs=0.1)
    assert result["dalpha_error_ppm"] == pytest.approx(
        np.linalg.inv(expected.jac.T @ expected.jac)[0, 0] ** 0.5, rel=0.01
    )


def test_values_on_limits_and_a_singular_hessian():
    plain = hpcvp.fit(absorber(THREE_CLOUDS))
    model = absorber([*THREE_CLOUDS, (900, 2, {"MgII": 12.0})])  # outside every region
    result = hpcvp.fit(with_parameter(model, "b_2", value=7.0, lower=7.0))
    assert result["parameters"]["b_2"]["at_limit"]
    assert result["parameters"]["z_3"]["unconstrained"]
    assert result["dalpha_error_ppm"] == pytest.approx(plain["dalpha_error_ppm"], rel=0.1)


def test_a_gaussian_prior_combines_with_the_data():
    model = absorber(THREE_CLOUDS)
    free = hpcvp.fit(model)
    mean, error = free["dalpha_ppm"], free["dalpha_error_ppm"]
    result = hpcvp.fit(with_parameter(model, "dalpha_ppm", gaussian=(mean + 10, error)))
    assert result["dalpha_ppm"] == pytest.approx(mean + 5, abs=0.15)
    assert result["dalpha_error_ppm"] == pytest.approx(error / 2**0.5, rel=0.02)


@pytest.mark.parametrize("name", ["fit.13", "fit.toml"])
def test_the_written_fit_reads_back_and_is_never_overwritten(tmp_path, name):
    model = absorber(THREE_CLOUDS)
    result = hpcvp.fit(model, out=tmp_path / name)
    assert hpcvp.check(tmp_path / name)["chi2"] == pytest.approx(result["chi2"], abs=0.02)
    with pytest.raises(hpcvp.InputError, match="exists"):
        hpcvp.fit(model, out=tmp_path / name)

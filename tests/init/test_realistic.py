import numpy as np
import pytest
import realistic

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.formats.config.write import table_text


def true_model(truth, folder):
    """The true clouds as a config, with each ion's width written out."""
    realistic.write_spectrum(truth, folder / "spectrum.txt")
    top = {"redshift": truth.redshift, "velocity_kms": [-200, 200], "dalpha_ppm": float(truth.dalpha_ppm)}
    top |= {"transitions": ["MgII 2796", "MgII 2803", "FeII 2382", "FeII 2600"], "continuum": {"value": 1.0}}
    tables = [table_text("", top), table_text("[spectrum]", {"file": "spectrum.txt", "fwhm_kms": truth.fwhm_kms})]
    for cloud in truth.clouds:
        for ion, mass_u in (("MgII", 24.305), ("FeII", 55.845)):
            keys = {"v_kms": float(cloud.v_kms), "b_kms": float(cloud.b_kms(mass_u))}
            tables.append(table_text("[[component]]", keys | {"log_n": {ion: float(cloud.log_n[ion])}}))
    (folder / "true.toml").write_text("\n".join(tables))
    return hpcvp.load_model(folder / "true.toml")


def test_a_simulated_spectrum_is_its_clouds_and_its_stated_noise(tmp_path):
    truth = realistic.absorber(1)
    likelihood = Likelihood(true_model(truth, tmp_path))
    residuals = []
    for pixels, flux in zip(likelihood.pixels, likelihood.fluxes(likelihood.start), strict=True):
        continuum = np.polynomial.Polynomial.fit(pixels.wavelength_a, pixels.flux / flux, 3, w=flux / pixels.error)
        residuals.append((pixels.flux - flux * continuum(pixels.wavelength_a)) / pixels.error)
    sigmas = np.concatenate(residuals)
    scatter = len(sigmas) ** -0.5
    assert sigmas.std() == pytest.approx(truth.noise_scale, rel=3 * scatter)
    assert np.corrcoef(sigmas[1:], sigmas[:-1])[0, 1] == pytest.approx(truth.noise_correlation, abs=3 * scatter)

from dataclasses import replace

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


def init(truth, folder):
    spectrum = realistic.write_spectrum(truth, folder / "spectrum.txt")
    return hpcvp.init(spectrum, truth.redshift, truth.fwhm_kms, folder / "first.toml", plot=False)


def with_interloper(truth, rest_a, v_kms, depth):
    velocity = realistic.C * (truth.wavelength_a / rest_a / (1 + truth.redshift) - 1)
    return replace(truth, flux=truth.flux * (1 - depth * np.exp(-(((velocity - v_kms) / 6) ** 2))))


# 1 lacks Al II where the spectrum covers it; 4 and 11 are noisier than they say; 5 is strongest 70 km/s to the blue.
@pytest.mark.parametrize("seed", [1, 4, 5, 11])
def test_the_whole_absorber_is_fitted_and_none_of_it_masked(seed, tmp_path):
    truth = realistic.absorber(seed)
    model = hpcvp.load_model(realistic.first_model(truth, tmp_path))
    assert not any(region.masks_a for region in model.regions)
    regions = {region.name: region for region in model.regions}
    assert {"MgII 2796", "MgII 2803", "FeII 2344", "FeII 2382", "FeII 2586", "FeII 2600"} <= set(regions)
    for cloud in truth.clouds:
        ends_a = 2796.354 * (1 + truth.redshift) * (1 + (cloud.v_kms + np.array([-20, 20])) / realistic.C)
        assert regions["MgII 2796"].lo_a < ends_a[0] < ends_a[1] < regions["MgII 2796"].hi_a


def test_interlopers_are_masked_beside_the_absorber_and_inside_it(tmp_path):
    truth = realistic.absorber(1)
    interlopers = {
        "MgII 2803": (2803.531, 48, 0.15),
        "FeII 2600": (2600.172, 70, 0.08),
        "FeII 2344": (2344.213, -80, 0.1),
    }
    for interloper in interlopers.values():
        truth = with_interloper(truth, *interloper)
    masks = init(truth, tmp_path)["masks"]
    assert sorted(mask["transition"] for mask in masks) == sorted(interlopers)
    for mask in masks:
        assert mask["velocity_kms"][0] < interlopers[mask["transition"]][1] < mask["velocity_kms"][1]


def test_transitions_that_overlap_are_no_blends_of_each_other(tmp_path):
    """Fe II 1608 lies 513 km/s to the blue of 1611, so the two overlap in an absorber as wide as this."""
    clouds = "".join(
        f"[[component]]\nv_kms = {v}\nb_kms = 7\nlog_n = {{ FeII = {log_n} }}\n"
        for v, log_n in ((-260, 13.3), (-130, 13.3), (0, 14.8), (130, 13.3), (260, 13.8))
    )
    (tmp_path / "truth.toml").write_text(
        'redshift = 2.0\ntransitions = ["FeII 1608", "FeII 1611", "FeII 2249", "FeII 2260", "FeII 2344"]\n'
        "velocity_kms = [-900, 900]\n[spectrum]\nfwhm_kms = 6.0\n[simulation]\nsnr = 150\npixel_kms = 2.0\n" + clouds
    )
    hpcvp.simulate(tmp_path / "truth.toml", tmp_path / "data")
    result = hpcvp.init(next((tmp_path / "data").glob("*.txt")), 2.0, 6, tmp_path / "first.toml", plot=False)
    assert (result["masks"], result["components"]) == ([], 5)
    assert "FeII 1608 + FeII 1611" in [region.name for region in hpcvp.load_model(result["config"]).regions]
    assert result["chi2"] < 1.1 * result["pixels"]

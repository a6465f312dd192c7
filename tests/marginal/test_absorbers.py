"""Which of a written model's clouds are freed, which are kept, and where free clouds may go."""

import numpy as np
import pytest

import hpcvp
from hpcvp import formats
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.absorber.marginal.pool import marginalise
from hpcvp.absorber.marginal.start import from_written

CONFIG = """
redshift = 1.0
transitions = ["MgII 2796", "FeII 2382", "FeII 2600"]
velocity_kms = [-60, 60]
{top}
[spectrum]
fwhm_kms = 6.0
[simulation]
snr = 50
[[component]]
v_kms = -20
b_kms = 4
log_n = {{ MgII = 12.4, FeII = 12.2 }}
[[component]]
v_kms = 20
b_kms = 5
{second}
"""
PLAIN = "log_n = { MgII = 12.3, FeII = 12.1 }\n"


def read(folder, second=PLAIN, top=""):
    (folder / "model.toml").write_text(CONFIG.format(top=top, second=second))
    return hpcvp.load_model(folder / "model.toml")


def marginalised(model):
    return marginalise(Likelihood(model), Assumptions())


@pytest.mark.parametrize(
    ("second", "freed", "kept_rows"),
    [
        (PLAIN, 2, 0),
        (PLAIN + "keep = true", 1, 2),
        (PLAIN + "temperature_k = 0", 1, 2),
        (PLAIN + "temperature_k = 1e4", 1, 2),
        (PLAIN + 'broadening = "thermal"', 1, 2),
        ("log_n = { MgII = 12.3, FeII = { value = 12.1, limits = [11, 13] } }", 1, 2),
        ("log_n = { MgII = 12.3, FeII = { value = 12.1, limits = [11, 13] } }\nkeep = false", 2, 0),
        ("log_n = { MgII = { value = 12.3, fixed = true }, FeII = 12.1 }", 1, 2),
        ("log_n = { MgII = { value = 12.3, gaussian = [12.3, 0.1] }, FeII = 12.1 }", 1, 2),
        (PLAIN + '[[interloper]]\ntransition = "CIV 1548"\nwavelength_a = 4766.0\nb_kms = 8\nlog_n = 12.5', 2, 1),
    ],
)
def test_what_the_user_constrained_is_kept_also_after_the_model_is_written(tmp_path, second, freed, kept_rows):
    model = read(tmp_path, second)
    formats.write_toml(model.with_values({"z_1": 0.99987}), tmp_path / "written.toml")
    for marginal in map(marginalised, (model, hpcvp.load_model(tmp_path / "written.toml"))):
        assert [len(absorber.plain_clouds) for absorber in marginal.absorbers] == [freed]
        assert marginal.kept_rows == kept_rows


@pytest.mark.parametrize("broadening", ["turbulent", "thermal", "both"])
def test_a_configs_own_broadening_binds_the_free_clouds_and_the_start_is_the_written_model(tmp_path, broadening):
    model = read(tmp_path, top=f'broadening = "{broadening}"')
    marginal = marginalised(model)
    assert marginal.likelihood.chi2(from_written(marginal, model)) == pytest.approx(hpcvp.check(model)["chi2"], abs=0.5)
    assert bool(marginal.likelihood.model.components[-1].broadening.thermal_fraction) == (broadening == "both")


def test_a_fort13s_turbulent_ties_are_only_a_start(tmp_path):
    formats.write_fort13(read(tmp_path), tmp_path / "model.13")
    model = hpcvp.load_model(tmp_path / "model.13")
    marginal = marginalised(model)
    assert marginal.kept_rows == 0
    assert marginal.likelihood.model.components[-1].broadening.thermal_fraction
    assert marginal.likelihood.chi2(from_written(marginal, model)) == pytest.approx(hpcvp.check(model)["chi2"], abs=2)


def test_clouds_with_different_constants_get_populations_that_do_not_overlap(tmp_path):
    blue, red = marginalised(read(tmp_path, PLAIN + 'dalpha_ppm = "red"')).absorbers
    assert set(blue.constants.values()).isdisjoint(red.constants.values())
    assert blue.z_limits[1] == red.z_limits[0] == pytest.approx(1.0, abs=1e-8)
    assert 299792.458 * (np.array([blue.z_limits[0], red.z_limits[1]]) - 1) / 2 == pytest.approx([-60, 60], abs=0.1)


def test_an_ion_with_no_line_in_any_region_gets_no_column(tmp_path):
    (absorber,) = marginalised(read(tmp_path, "log_n = { MgII = 12.3, FeII = 12.1, CaII = 11 }")).absorbers
    assert absorber.ions == ["MgII", "FeII"]

"""Tabulated instrument profiles, judged by the centre and width that they give a line."""

import numpy as np
import pytest
from formats.samples import CONFIG, SETUP, save, written

from hpcvp.errors import InputError
from hpcvp.formats import load_model, write_toml

WHOLE = np.arange(-20.0, 21)


def bell(pixels, sigma, centre=0.0):
    return np.exp(-0.5 * ((pixels - centre) / sigma) ** 2)


def load(folder, keys):
    return load_model(
        written(folder / "case.toml", CONFIG.replace("fwhm_kms = 6.0", f'profile_file = "lsf.dat"\n{keys}'))
    )


def line_image(region):
    """The mean and standard deviation in pixels. As out[i] = Σ w[j]·in[i + j - middle], late weights go to the blue."""
    weights = np.array(region.instrument.weights)
    pixels = (len(weights) // 2 - np.arange(len(weights))) / region.instrument.steps_per_pixel
    mean = weights @ pixels
    return pytest.approx((mean, (weights @ (pixels - mean) ** 2) ** 0.5), abs=2e-3)


@pytest.mark.parametrize(
    ("header", "first"),
    [("5100 5600 6000", ()), ("rel_pix,5100A,5600A,6000A", (WHOLE,)), ("pixel 5100 5600 6000", (WHOLE + 21,))],
)
def test_each_region_gets_the_column_of_its_wavelength(folder, header, first):
    save(folder / "lsf.dat", *first, *(bell(WHOLE, sigma, 0.5) for sigma in (1.5, 2, 3)), header=header, comments="")
    model = load(folder, "profile_steps_per_pixel = 1")
    assert [line_image(region) for region in model.regions] == [(0.5, 3), (0.5, 3), (0.5, 1.5), (0.5, 2)]
    write_toml(model, folder / "again.toml")
    again = load_model(folder / "again.toml")
    assert [r.instrument.weights for r in again.regions] == [r.instrument.weights for r in model.regions]


def test_a_table_of_another_grating_is_refused(folder):
    save(folder / "lsf.dat", bell(WHOLE, 2), bell(WHOLE, 3), header="1150 1200", comments="")
    with pytest.raises(InputError, match="none near 6012"):
        load(folder, "profile_steps_per_pixel = 1")
    assert line_image(load(folder, "profile_steps_per_pixel = 1\nprofile_column = 1200").regions[0]) == (0, 3)


def test_apertures_at_a_fractional_step_with_an_even_number_of_rows(folder):
    pixels = 0.1037 * np.arange(-90, 100)
    header = "Line spread at 120 nm\nRel pixel  0.2x0.06  6x0.2"
    save(folder / "lsf.dat", pixels.round(3), bell(pixels, 1, 0.2), bell(pixels, 1.5), header=header, comments="")
    with pytest.raises(InputError, match=r"profile_column to one: 0\.2x0\.06, 6x0\.2"):
        load(folder, "")
    assert line_image(load(folder, 'profile_column = "0.2x0.06"').regions[0]) == (0.2, 1)
    binned = load(folder, 'profile_column = "6x0.2"\nprofile_steps_per_pixel = 19.286')
    assert line_image(binned.regions[0]) == (0, 0.75)


def test_offsets_need_a_unit_and_may_then_be_uneven(folder):
    pixels = np.sinh(np.linspace(-2.8, 2.8, 61))
    save(folder / "lsf.dat", pixels, bell(pixels, 1.2))
    with pytest.raises(InputError, match="heading 'pixel'"):
        load(folder, "")
    save(folder / "lsf.dat", pixels, bell(pixels, 1.2), header="pixel weight")
    assert line_image(load(folder, "").regions[0]) == (0, 1.2)


def test_a_lopsided_pfinst_file_keeps_its_sense_with_a_warning(folder):
    save(folder / "lsf.dat", bell(WHOLE, 4, 1))
    model = load(folder, "profile_steps_per_pixel = 2")
    assert line_image(model.regions[0]) == (-0.5, 2)
    assert "lopsided" in model.warnings[0]


def test_a_path_that_vpfit_cut_short(folder):
    (folder / "LSF").mkdir()
    written(folder / "LSF" / "inst_G130M_lsf_1191_position_3.dat", "1\n2\n1\n")
    written(folder / "vp_setup.dat", SETUP + "nsubmin 1\nnsubmax 1\n")
    rows = "%% spectrum.txt 1 6011.0 6013.5 pfinst=LSF/inst_G130M_lsf_1191_p !\nMgII 1.15 0 4 0 12.6 0 0.0SE 0 0 !\n"
    assert load_model(written(folder / "fort.26", rows)).regions[0].instrument.weights == (0.25, 0.5, 0.25)
    written(folder / "LSF" / "inst_G130M_lsf_1191_position_4.dat", "1\n3\n1\n")
    with pytest.raises(InputError, match="2 files start so"):
        load_model(folder / "fort.26")

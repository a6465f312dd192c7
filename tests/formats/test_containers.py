"""Every container gives back the pixels that were put in it. A doubtful one needs an option."""

import json

import numpy as np
import pytest
from astropy.io import fits
from formats.containers import WRITERS, Truth, primary, save_units, table_unit
from formats.samples import CONFIG, arrays, save, written
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcvp.absorber.model.spectrum import good_pixels
from hpcvp.errors import InputError
from hpcvp.formats import load_model, read_spectrum
from hpcvp.formats.spectra.wavelengths import air_to_vacuum

T = Truth.drawn(0)


def assert_truth(spectrum, truth=T):
    good = good_pixels(spectrum.flux, spectrum.error)
    np.testing.assert_array_equal(good, ~truth.bad)
    np.testing.assert_allclose(spectrum.wavelength_a, truth.wave, rtol=1e-12)
    np.testing.assert_allclose(spectrum.flux[good], truth.flux[good], rtol=1e-10)
    np.testing.assert_allclose(spectrum.error[good], truth.error[good], rtol=1e-10)


@pytest.mark.parametrize("container", WRITERS)
@settings(max_examples=4, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32))
def test_the_same_pixels_come_back(tmp_path_factory, container, seed):
    truth = Truth.drawn(seed)
    assert_truth(read_spectrum(WRITERS[container](truth, tmp_path_factory.mktemp("spectrum"))), truth)


@pytest.mark.parametrize("header", ["wave flux err mask", "wave flux err flag", "wave flux err status", ""])
@pytest.mark.parametrize("marks", ["bad", "good"])
def test_a_mask_of_unknown_sense_needs_an_option(tmp_path, header, marks):
    path = save(tmp_path / "s.txt", T.wave, T.flux, T.error, T.bad if marks == "bad" else ~T.bad, header=header)
    with pytest.raises(InputError, match="mask_marks"):
        read_spectrum(path)
    assert_truth(read_spectrum(path, mask_marks=marks))
    assert np.all(read_spectrum(path, mask_column="none").error > 0)


def test_a_mask_that_repeats_the_errors_needs_none(tmp_path):
    assert_truth(read_spectrum(save(tmp_path / "s.txt", T.wave, T.flux, T.marked_error, T.bad, header="w f e mask")))


def test_a_name_that_would_reject_most_pixels_is_not_trusted(tmp_path):
    path = save(tmp_path / "s.txt", T.wave, T.flux, T.error, ~T.bad, header="wave flux err quality")
    with pytest.raises(InputError, match="mask_marks"):
        read_spectrum(path)
    assert_truth(read_spectrum(path, mask_marks="good"))


def test_a_hole_of_zeros_is_bad_and_a_black_core_is_not(folder):
    wave, flux, error = arrays()
    flux[110:114] = 0
    flux[299:304] = [0.3, 0, 0, 0, 0.3]
    save(folder / "spectrum.txt", wave, flux, error)
    model = load_model(folder / "config.toml")
    assert np.flatnonzero(model.regions[0].spectrum.error < 0).tolist() == [110, 111, 112, 113]
    assert "4 pixels in the regions" in model.warnings[0]


def test_a_fill_value_outside_the_regions_is_no_warning(folder):
    wave, flux, error = arrays()
    flux[5] = -999
    save(folder / "spectrum.txt", wave, flux, error)
    model = load_model(folder / "config.toml")
    assert not model.warnings and "flux of -999" in " ".join(model.notes)


def test_overlapping_orders_are_cut_at_the_middle(tmp_path):
    blue, red = slice(0, 300), slice(200, 500)
    columns = {"WAVELENGTH": [T.wave[blue], T.wave[red] + 0.01], "FLUX": [T.flux[blue], T.flux[red] + 0.001]}
    columns["ERROR"] = [T.error[blue], T.error[red]]
    path = save_units(tmp_path / "s.fits", primary(TELESCOP="HST"), table_unit(columns))
    spectrum = read_spectrum(path)
    np.testing.assert_array_equal(spectrum.flux, np.r_[T.flux[:249], T.flux[251:500] + 0.001])
    np.testing.assert_array_equal(read_spectrum(path, row=2).wavelength_a, T.wave[red] + 0.01)


def test_rows_that_are_separate_spectra_need_a_choice(tmp_path):
    columns = {"WAVE": [T.wave, T.wave], "FLUX": [T.flux[::-1], T.flux], "ERR": [T.error, T.marked_error]}
    path = save_units(tmp_path / "s.fits", primary(VACUUM=True), table_unit(columns))
    with pytest.raises(InputError, match="Set row"):
        read_spectrum(path)
    assert_truth(read_spectrum(path, row=2))


def test_another_flux_brings_its_own_errors_wavelengths_and_mask(tmp_path):
    boxcar = read_spectrum(WRITERS["pypeit_spec1d"](T, tmp_path), flux_column="BOX_FLAM")
    np.testing.assert_array_equal([boxcar.wavelength_a, boxcar.flux, boxcar.error], [T.wave + 1, 2 * T.flux, T.error])
    reduced = read_spectrum(WRITERS["eso_reduced_and_calibrated"](T, tmp_path), flux_column="FLUX_REDUCED")
    np.testing.assert_array_equal(reduced.error, 2 * T.error)


def test_an_unnamed_extension_must_match_the_scatter(tmp_path):
    variance = fits.ImageHDU(T.marked_error**2)
    path = save_units(tmp_path / "s.fits", fits.PrimaryHDU(T.flux, T.axis(VACUUM=True)), variance)
    with pytest.raises(InputError, match="error_kind"):
        read_spectrum(path)
    assert_truth(read_spectrum(path, error_kind="variance"))


def test_a_header_speaks_only_for_wavelengths_that_it_agrees_with(tmp_path):
    def file_with(wave):
        flux = fits.PrimaryHDU(T.flux, T.axis(VACUUM=False, METADATA=json.dumps({"airvac": "vac"})))
        others = fits.ImageHDU(T.marked_error, name="ERROR"), fits.ImageHDU(wave, name="WAVELENGTH")
        return save_units(tmp_path / "s.fits", flux, *others)

    vacuum = air_to_vacuum(T.wave)
    np.testing.assert_allclose(read_spectrum(file_with(T.wave)).wavelength_a, vacuum, rtol=1e-12)
    with pytest.raises(InputError, match="air or vacuum"):
        read_spectrum(file_with(vacuum))
    np.testing.assert_array_equal(read_spectrum(file_with(vacuum), medium="vacuum").wavelength_a, vacuum)


@pytest.mark.parametrize(
    "remark",
    [
        "air wavelengths, not converted to vacuum",
        "in air; run airtovac to get them in vacuum",
        "wavelengths are not in vacuum",
        "VACUUM = F",
        "CTYPE1 = AWAV",
        "wave flux err # air",
    ],
)
def test_a_remark_that_doubts_vacuum_needs_a_medium(tmp_path, remark):
    path = save(tmp_path / "s.txt", T.wave, T.flux, T.marked_error, header=remark)
    with pytest.raises(InputError, match=r"line 1: .* Set medium"):
        read_spectrum(path)
    assert_truth(read_spectrum(path, medium="vacuum"))


def test_an_awav_heading_is_air(tmp_path):
    path = save(tmp_path / "s.txt", T.wave, T.flux, T.error, header="AWAV FLUX ERR", comments="")
    np.testing.assert_array_equal(read_spectrum(path).wavelength_a, air_to_vacuum(T.wave))


def test_a_flux_that_its_continuum_would_spoil_needs_a_choice(tmp_path):
    path = save(tmp_path / "s.txt", T.wave, T.flux, T.marked_error, 1.3 + 0 * T.wave, header="wave flux err cont")
    with pytest.raises(InputError, match="may be normalised already"):
        read_spectrum(path)
    assert_truth(read_spectrum(path, continuum_column="none"))


def test_a_redshift_that_was_measured_in_air_is_refused_with_the_right_one(folder):
    with pytest.raises(InputError, match=r"to the red .* near 1\.1500"):
        load_model(written(folder / "case.toml", CONFIG.replace("1.15", "1.149403")))


def test_large_errors_are_blamed_and_the_continuum_is_not(folder):
    wave, flux, error = arrays(noise=0.04)
    save(folder / "spectrum.txt", wave, flux, 5.5 * error)
    (warning,) = load_model(written(folder / "case.toml", CONFIG.replace("[-60, 60]", "[-190, 190]"))).warnings
    assert "Check the errors" in warning


@pytest.mark.parametrize(
    ("content", "message"),
    [("1 2 3\n".encode("utf-16"), "UTF-16"), (b"1" * 2**22, "line 1: has over"), (b"word\n" * 2**20, "no rows")],
    ids=["utf-16", "one line", "words"],
)
def test_junk_is_refused_by_its_start(tmp_path, content, message):
    (tmp_path / "s.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_spectrum(tmp_path / "s.txt")


def test_a_key_of_very_many_parts_is_refused_unparsed(folder):
    with pytest.raises(InputError, match="line 1: has a key of over 50"):
        load_model(written(folder / "case.toml", ".".join("a" * 20_000) + " = 1\n"))

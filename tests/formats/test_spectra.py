import gzip

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from formats.samples import CONFIG, arrays, save, written
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpcvp.errors import InputError
from hpcvp.formats import load_model, read_spectrum, spectrum_from_arrays
from hpcvp.formats.spectra.text_file import spectrum_text
from hpcvp.formats.spectra.wavelengths import air_to_vacuum

WAVE, FLUX, ERROR = arrays()
# Edlén's 1966 formula, which differs from the product's by a few m/s.
AIR = WAVE / (1 + 8342.13e-8 + 2406030e-8 / (130 - (1e4 / WAVE) ** 2) + 15997e-8 / (38.9 - (1e4 / WAVE) ** 2))
CONTINUUM = 3e-16 * (WAVE / 5000) ** -1.5
GRID = 10 ** (3.7 + 2e-6 * np.arange(len(WAVE)))
AXIS = {"CRVAL1": 3.7 + 2e-6, "CRPIX1": 2, "CD1_1": 2e-6, "DC-FLAG": 1}


def assert_sample(spectrum, wavelength=WAVE, tolerance=1e-12):
    np.testing.assert_allclose(spectrum.wavelength_a, wavelength, rtol=tolerance)
    np.testing.assert_allclose([spectrum.flux, spectrum.error], [FLUX, ERROR], rtol=1e-12)


def image(path, data, **cards):
    fits.PrimaryHDU(np.array(data), fits.Header(AXIS | cards)).writeto(path)
    return path


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    separator=st.sampled_from([" ", "\t", ",", ", ", ";", " \t "]),
    header=st.sampled_from([None, ("Wavelength", "FLUX", "Error"), ("# wave", "flux", "sigma")]),
    title=st.sampled_from(["", "My nice spectrum\n", "J0120 observed in 2009, night 3\n\n", "# airmass 1.2\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    mark=st.sampled_from(["", "\ufeff"]),
    direction=st.sampled_from([1, -1]),
    decimal_comma=st.booleans(),
    zipped=st.booleans(),
)
def test_text_saved_any_way(tmp_path, separator, header, title, ending, mark, direction, decimal_comma, zipped):
    point = "," if decimal_comma and "," not in separator else "."
    rows = [[repr(x).replace(".", point) for x in row] for row in np.c_[WAVE, FLUX, ERROR][::direction].tolist()]
    text = mark + title + "".join(separator.join(row) + ending for row in ([header] if header else []) + rows)
    path = tmp_path / ("s.txt.gz" if zipped else "s.txt")
    path.write_bytes(gzip.compress(text.encode(), 1) if zipped else text.encode())
    assert_sample(read_spectrum(path))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("", (WAVE, FLUX * CONTINUUM, ERROR * CONTINUUM, CONTINUUM)),
        ("err cont wave flux", (ERROR * CONTINUUM, CONTINUUM, WAVE, FLUX * CONTINUUM)),
        ("Wavelength (nm) flux variance", (WAVE / 10, FLUX, ERROR**2)),
        ("wave_vacuum flux ivar", (WAVE, FLUX, ERROR**-2)),
        ("loglam flux err", (np.log10(WAVE), FLUX, ERROR)),
        ("wave flux error fluctuation continuum", (WAVE, FLUX, 1.2 * ERROR, ERROR, 400 + 0 * WAVE)),
        ("wave flux error fluctuation continuum", (WAVE, FLUX, 1.2 * ERROR, ERROR, 1.05 + 0 * WAVE)),
    ],
)
def test_columns_by_name(tmp_path, header, columns):
    assert_sample(read_spectrum(save(tmp_path / "s.txt", *columns, header=header)))


def test_poplers_flux_is_not_divided_again_whichever_error_is_chosen(tmp_path):
    columns = WAVE, FLUX, ERROR, 0.8 * ERROR, 1.05 + 0 * WAVE
    path = save(tmp_path / "s.txt", *columns, header="wave flux error fluctuation continuum")
    assert_sample(read_spectrum(path, error_column="error"))


def test_an_error_that_may_belong_to_either_flux_is_refused(tmp_path):
    path = save(
        tmp_path / "s.txt", WAVE, 2 * FLUX, 2 * ERROR, 2 + 0 * WAVE, FLUX, header="wave flux err cont norm_flux"
    )
    with pytest.raises(InputError, match="could be the error of 'norm_flux' or of 'flux'"):
        read_spectrum(path)
    assert_sample(read_spectrum(path, flux_column="flux", error_column="err"))


@pytest.mark.parametrize("rounded", [lambda logs: logs.round(6), lambda logs: logs.astype(np.float32).astype(float)])
def test_rounded_logarithms_are_restored(tmp_path, rounded):
    path = tmp_path / "s.txt"
    np.savetxt(path, np.column_stack([rounded(np.log10(WAVE)), FLUX, ERROR]), header="loglam flux err")
    assert np.abs(read_spectrum(path).wavelength_a / np.sort(WAVE) - 1).max() < 1e-7  # 30 m/s


def test_air_becomes_vacuum(tmp_path):
    assert air_to_vacuum(np.array([3933.663, 5889.951])) == pytest.approx([3934.777, 5891.583], abs=1e-3)  # Ca K, Na D2
    path = save(tmp_path / "s.txt", AIR / 10, FLUX, ERROR, header="wave_air_nm flux err")
    assert_sample(read_spectrum(path), tolerance=2e-8)
    assert_sample(spectrum_from_arrays(AIR / 10 * units.nm, FLUX, ERROR, medium="air"), tolerance=2e-8)


@pytest.mark.parametrize(
    ("header", "columns", "message", "options"),
    [
        ("", (WAVE / 10, FLUX, ERROR), "no stated unit", {"wavelength_unit": "nm"}),
        ("reduced in air", (WAVE, FLUX, ERROR), "mentions air", {"medium": "vacuum"}),
        ("", (WAVE, FLUX, ERROR**2), "not its 1σ errors", {"error_kind": "variance"}),
        ("", (WAVE, FLUX, ERROR**-2), "not its 1σ errors", {"error_kind": "inverse_variance"}),
        ("", (WAVE, FLUX, 1.2 * ERROR, ERROR, CONTINUUM), "5 columns and no header", {"error_column": 4}),
        ("", (WAVE, FLUX, 1.2 * ERROR, ERROR), "looks like an error", {"error_column": 4}),
        ("", (WAVE, FLUX, ERROR, arrays(noise=0)[1]), "looks like a model", {"continuum_column": "none"}),
        ("wave flux err sigma", (WAVE, FLUX, 2 * ERROR, ERROR), "could be the error", {"error_column": "sigma"}),
    ],
)
def test_doubtful_files_are_refused_until_an_option_settles_them(tmp_path, header, columns, message, options):
    path = save(tmp_path / "s.txt", *columns, header=header)
    with pytest.raises(InputError, match=message):
        read_spectrum(path)
    assert_sample(read_spectrum(path, **options))


def test_an_unnormalised_spectrum_needs_a_continuum(tmp_path):
    path = save(tmp_path / "s.txt", WAVE, FLUX * CONTINUUM, ERROR * CONTINUUM)
    with pytest.raises(InputError, match="not normalised"):
        read_spectrum(path)
    assert read_spectrum(path, running_continuum_kms=3000).flux == pytest.approx(FLUX, abs=0.01)


@pytest.mark.parametrize(
    ("columns", "message", "fix"),
    [
        ((AIR, FLUX, ERROR), "as if its wavelengths were in air", 'medium = "air"'),
        ((WAVE, FLUX * 1.2, ERROR), "not normalised", "continuum = 1.2"),
        ((WAVE, FLUX * 0.8, ERROR), "not normalised", "normalised = true"),
    ],
)
def test_faults_that_only_the_model_shows(folder, columns, message, fix):
    save(folder / "spectrum.txt", *columns)
    for name in ("config.toml", "fort.13"):
        with pytest.raises(InputError, match=message):
            load_model(folder / name)
    load_model(written(folder / "fixed.toml", CONFIG.replace("[spectrum]", f"[spectrum]\n{fix}")))


@pytest.mark.parametrize("rounded", [GRID.astype(np.float32), GRID.round(3)], ids=["single", "decimals"])
def test_a_rounded_grid_is_restored(rounded):
    assert np.abs(rounded / GRID - 1).max() > 4e-8
    assert_sample(spectrum_from_arrays(rounded, FLUX, ERROR), GRID, tolerance=1e-8)


def test_coarse_irregular_or_overlapping_wavelengths_are_refused(tmp_path):
    with pytest.raises(InputError, match="no regular grid"):
        spectrum_from_arrays((GRID + 0.1 * np.sin(GRID)).round(2), FLUX, ERROR)
    orders = np.r_[GRID[:500], GRID[400:704] + 0.01]
    with pytest.raises(InputError, match=r"line 501: .* overlaps"):
        read_spectrum(save(tmp_path / "s.txt", orders, FLUX, ERROR))
    assert_sample(spectrum_from_arrays(*(np.roll(column, 201) for column in (WAVE, FLUX, ERROR))))


def test_a_bad_cell_is_named_and_a_missing_one_is_a_bad_pixel(tmp_path):
    lines = save(tmp_path / "s.csv", WAVE, FLUX, ERROR, delimiter=",").read_text().splitlines()
    lines[9] = f"{WAVE[9]},,0.02"
    assert np.flatnonzero(np.isnan(read_spectrum(written(tmp_path / "s.csv", "\n".join(lines))).flux)) == [9]
    with pytest.raises(InputError, match=r"line 10, column 2: .* found 'one'"):
        read_spectrum(written(tmp_path / "s.csv", "\n".join(lines).replace(",,", ",one,")))


def test_popler_gives_the_fluctuation_and_is_not_divided_again(tmp_path):
    names = ("Normalized flux spectrum", "Normalized error", "Norm. expected fluctuation", "Continuum")
    cards = {f"UP_ARR{row:02}": name for row, name in enumerate(names, 1)}
    rows = [FLUX, 1.2 * ERROR, ERROR, 1.1 + 0 * FLUX]
    assert_sample(read_spectrum(image(tmp_path / "up.fits", rows, **cards)), GRID)
    with pytest.raises(InputError, match="does not say what they hold"):
        read_spectrum(image(tmp_path / "rows.fits", rows))
    assert_sample(read_spectrum(tmp_path / "rows.fits", flux_column=1, error_column=3, medium="vacuum"), GRID)


def test_a_pair_of_images(tmp_path):
    flux = image(tmp_path / "q_f.fits", FLUX)
    with pytest.raises(InputError, match="error_file"):
        read_spectrum(flux, medium="vacuum")
    image(tmp_path / "q_e.fits", ERROR)
    with pytest.raises(InputError, match="air or vacuum"):
        read_spectrum(flux)
    assert_sample(read_spectrum(flux, medium="vacuum"), GRID)
    with pytest.raises(InputError, match="cannot be its errors"):
        read_spectrum(flux, medium="vacuum", error_file=image(tmp_path / "x.fits", ERROR, CRPIX1=3))
    flux.write_bytes(flux.read_bytes()[:4000])
    with pytest.raises(InputError, match="cut short"):
        read_spectrum(flux)


def test_tables_honour_units_media_and_quality(tmp_path):
    columns = {"wavelength": WAVE * units.AA, "wavelength_air": AIR * units.AA, "flux": FLUX, "error": ERROR}
    Table(columns | {"quality": 4 * (np.arange(len(WAVE)) == 7)}).write(tmp_path / "s1d.fits")
    s1d = read_spectrum(tmp_path / "s1d.fits")
    assert np.array_equal(s1d.wavelength_a, WAVE) and np.flatnonzero(s1d.error <= 0) == [7]
    one_row = fits.table_to_hdu(Table({"WAVE": [AIR / 10] * units.nm, "FLUX": [FLUX], "ERR": [ERROR]}))
    one_row.header["TUCD1"] = "em.wl;obs.atmos"
    one_row.writeto(tmp_path / "phase3.fits.gz")
    assert_sample(read_spectrum(tmp_path / "phase3.fits.gz"), tolerance=2e-8)
    Table({"wave": WAVE / 1e4 * units.um, "flux": FLUX, "err": ERROR}).write(tmp_path / "s.ecsv")
    assert_sample(read_spectrum(tmp_path / "s.ecsv"))


def test_written_spectra_read_back_exactly(tmp_path):
    spectrum = spectrum_from_arrays(WAVE, np.ma.masked_greater(FLUX, 1.05), ERROR)
    (tmp_path / "s.txt").write_text(spectrum_text(spectrum))
    again = read_spectrum(tmp_path / "s.txt")
    assert np.isnan(again.flux).sum() == (FLUX > 1.05).sum() > 0
    assert np.array_equal(again.flux, spectrum.flux, equal_nan=True) and np.array_equal(again.wavelength_a, WAVE)


@pytest.mark.parametrize("content", [b"", b"words only\n", b"\xff\xfe1\x00", b"5000 1\n5001 1\n", b"SIMPLE  = T"])
def test_files_that_are_no_spectrum(tmp_path, content):
    (tmp_path / "s.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"s\.txt"):
        read_spectrum(tmp_path / "s.txt")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.txt", "wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_spectrum(tmp_path / "huge.txt")


@pytest.mark.parametrize(("noise", "error"), [(0, 0.05), (1e-5, 1e-5)])
def test_lines_are_not_mistaken_for_noise(noise, error):
    flux = 0.7 + 0.3 * np.sin(np.arange(len(GRID)) / 4) + noise * np.random.default_rng(0).normal(size=len(GRID))
    assert not spectrum_from_arrays(GRID, flux, error + 0 * flux).warnings

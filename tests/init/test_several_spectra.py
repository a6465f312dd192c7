import pytest
from init.made_up import FWHM, C, MadeUp, Z
from typer.testing import CliRunner

import hpcvp
from hpcvp.cli.app import app
from hpcvp.formats.spectra.wavelengths import air_index

COARSE_FWHM = 9.0


@pytest.fixture
def pair(tmp_path):
    return MadeUp(tmp_path, 20.0, seed=1), MadeUp(tmp_path, 20.0, seed=2, fwhm=COARSE_FWHM)


def written(pair):
    return [pair[0].write("sharp.txt"), pair[1].write("coarse.txt")]


def test_each_spectrum_has_its_own_resolution_masks_and_shift(pair, tmp_path):
    pair[1].wavelength_a *= 1 + 0.6 / C
    pair[1].add_line("FeII 2600", 48.0, 0.2, 5.0)
    result = hpcvp.init(written(pair), Z, [FWHM, COARSE_FWHM], tmp_path / "both.toml", plot=False)
    assert (len(result["transitions"]), result["components"]) == (14, 3)
    assert [mask["transition"] for mask in result["masks"]] == ["FeII 2600 of coarse.txt"]
    assert result["chi2"] < 1.15 * result["pixels"]

    model = hpcvp.load_model(result["config"])
    assert [(r.spectrum_name, r.name) for r in model.regions if r.masks_a] == [("coarse.txt", "FeII 2600")]
    (shift,) = {region.shift for region in model.regions if region.shift}
    assert model.parameters[shift].value == pytest.approx(0.6, abs=0.1)
    fit = hpcvp.fit(result["config"])
    assert abs(fit["dalpha_ppm"] - 20) < 3 * fit["dalpha_error_ppm"] < 12


def test_one_spectrum_in_air_is_refused(pair, tmp_path):
    pair[1].wavelength_a /= air_index(pair[1].wavelength_a)
    with pytest.raises(hpcvp.InputError, match=r"coarse\.txt lie about 83 km/s to the blue of those in sharp\.txt"):
        hpcvp.init(written(pair), Z, [FWHM, COARSE_FWHM], tmp_path / "both.toml")


def test_spectra_and_resolutions_must_pair_up(pair, tmp_path):
    files = written(pair)
    with pytest.raises(hpcvp.InputError, match="once for each spectrum"):
        hpcvp.init(files, Z, [6, 7, 8], tmp_path / "both.toml")
    with pytest.raises(hpcvp.InputError, match="given twice"):
        hpcvp.init([files[0], files[0]], Z, 6, tmp_path / "both.toml")


def test_the_command_takes_several_spectra(pair, tmp_path):
    options = f"--z {Z} --fwhm {FWHM} --fwhm {COARSE_FWHM} --only MgII --only FeII_2382".split()
    done = CliRunner().invoke(app, ["init", *map(str, written(pair)), *options, "--out", str(tmp_path / "both.toml")])
    assert "FeII 2382 of coarse.txt" in done.stdout, done.exception
    assert len({region.instrument for region in hpcvp.load_model(tmp_path / "both.toml").regions}) == 2

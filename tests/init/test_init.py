import tomllib

import numpy as np
import pytest
from init.made_up import FWHM, REST_A, C, MadeUp, Z
from typer.testing import CliRunner

import hpcvp
from hpcvp.absorber.model.spectrum import Spectrum, within
from hpcvp.cli.app import app
from hpcvp.first_model.sky import TELLURIC_BANDS_A, forest_end_a
from hpcvp.formats.spectra.wavelengths import air_index
from hpcvp.formats.vpfit.atom import atom_text

DETECTED = set(REST_A) - {"MgI 2852"}


@pytest.fixture
def made_up(tmp_path):
    return MadeUp(tmp_path)


def assert_recovers(result, truth=0.0, name="dalpha"):
    fit = hpcvp.fit(result["config"])
    assert abs(fit[f"{name}_ppm"] - truth) < 3 * fit[f"{name}_error_ppm"] < 15
    assert fit["chi2"] == pytest.approx(result["chi2"], abs=0.5)


def test_finds_the_components_and_a_dalpha_far_from_zero(tmp_path):
    result = MadeUp(tmp_path, dalpha_ppm=60.0).init(z=Z + 0.0002)
    assert (set(result["transitions"]), result["masks"]) == (DETECTED, [])
    assert result["left_out"] == {"MgI 2852": "not detected"}
    config = tomllib.loads((tmp_path / "first.toml").read_text())
    fitted = hpcvp.fit(result["config"])["parameters"]
    velocities = [C * (fitted[f"z_{k}"]["value"] - Z) / (1 + Z) for k in (1, 2, 3)]
    assert velocities == pytest.approx([-14, 0, 22], abs=0.5)
    assert "dalpha_ppm" not in config
    assert any("from zero" in warning for warning in result["warnings"])
    assert_recovers(result, 60.0)


def test_masks_blends_and_cosmic_rays_and_drops_what_is_spoilt(made_up):
    made_up.add_line("FeII 2344", 3.0, 0.3)
    made_up.add_line("FeII 2600", 48.0, 0.2, 3.0)
    made_up.flux[np.abs(made_up.velocity("FeII 2382") - 3).argmin()] += 0.25  # inside a line, below the continuum
    made_up.flux[np.abs(made_up.velocity("MgII 2803") + 35).argmin()] += 2.0
    result = made_up.init()
    assert set(result["transitions"]) == DETECTED - {"FeII 2344"}
    masked = {(mask["transition"], mask["reason"]) for mask in result["masks"]}
    assert masked == {("FeII 2600", "a blend"), ("FeII 2382", "a spike"), ("MgII 2803", "a spike")}
    assert result["components"] == 3
    assert_recovers(result)

    config = made_up.folder / "first.toml"
    config.write_text(config.read_text().replace('# "FeII 2344"', '"FeII 2344"'))
    assert len(hpcvp.check(config)["regions"]) == len(DETECTED)


@pytest.mark.parametrize("keep", [(), "FeII 2600"])
def test_points_out_a_transition_that_is_displaced(made_up, keep):
    made_up.wavelength_a[np.abs(made_up.velocity("FeII 2600")) < 500] *= 1 + 0.4 / 299792.458
    result = made_up.init(keep=keep)
    if keep:
        assert set(result["transitions"]) == DETECTED
        assert any("FeII 2600 is kept as asked, but is suspect" in warning for warning in result["warnings"])
    else:
        assert set(result["transitions"]) == DETECTED - {"FeII 2600"}
        assert_recovers(result)


def test_allows_for_a_tilted_continuum(made_up):
    velocity = made_up.velocity("MgII 2803")
    made_up.flux *= np.where(np.abs(velocity) < 500, 1.03 + 1e-4 * velocity, 1.0)
    result = made_up.init()
    assert (set(result["transitions"]), result["components"]) == (DETECTED, 3)
    assert_recovers(result)


def test_air_wavelengths_are_refused_until_stated(made_up):
    made_up.wavelength_a /= air_index(made_up.wavelength_a)
    with pytest.raises(hpcvp.InputError, match="--medium air"):
        made_up.init()
    assert_recovers(made_up.init(medium="air"))


def test_air_wavelengths_are_refused_when_the_redshift_was_read_from_them(tmp_path):
    made_up = MadeUp(tmp_path, snr=200)
    made_up.wavelength_a /= air_index(made_up.wavelength_a)
    with pytest.raises(hpcvp.InputError, match=r"are spaced as if .* --medium air"):
        made_up.init(z=Z - 0.0006)


def test_a_redshift_that_is_83_kms_off_is_no_sign_of_air_and_changes_no_choice(made_up):
    exact = made_up.init()
    (made_up.folder / "first.toml").unlink()
    rough = made_up.init(z=Z + 0.0006)
    assert rough["transitions"] == exact["transitions"]
    assert (rough["pixels"], rough["components"]) == (exact["pixels"], exact["components"])
    assert rough["chi2"] == pytest.approx(exact["chi2"], abs=0.1)


def test_the_config_starts_at_its_own_fit_and_carries_the_warnings(made_up):
    made_up.flux *= np.where(np.abs(made_up.velocity("FeII 2382")) < 500, 1.03, 0.98)
    made_up.error = made_up.error / 1.6
    result = made_up.init()
    fit = hpcvp.fit(result["config"])
    held_at_zero = (fit["dalpha_ppm"] / fit["dalpha_error_ppm"]) ** 2
    assert fit["start_chi2"] - fit["chi2"] == pytest.approx(held_at_zero, abs=2)
    assert any("times as much as its errors" in warning for warning in hpcvp.load_model(result["config"]).warnings)


def test_a_transition_is_dropped_by_commenting_out_its_line(made_up):
    config = made_up.folder / "first.toml"
    made_up.init()
    config.write_text(config.read_text().replace('{ transition = "FeII 2382"', '# { transition = "FeII 2382"'))
    assert {region.name for region in hpcvp.load_model(config).regions} == DETECTED - {"FeII 2382"}


def test_bad_pixels_in_one_line_mask_nothing_in_the_others(made_up):
    velocity = made_up.velocity("MgII 2796")
    made_up.error = np.where((velocity > -5) & (velocity < 7), 0.0, made_up.error)
    result = made_up.init()
    assert (set(result["transitions"]), result["masks"]) == (DETECTED, [])


@pytest.mark.parametrize("only", [(), "FeII"])
def test_the_clouds_are_only_a_start(made_up, only):
    model = hpcvp.load_model(made_up.init(only=only)["config"])
    assert model.broadening is None
    assert not any(component.keep for component in model.components)


def test_lines_with_no_q_and_lines_in_the_forest_are_left_out(made_up):
    rows = atom_text(hpcvp.load_model(made_up.folder / "truth.toml").atomic).splitlines()
    rows = [" ".join(row.split()[:5]) if row.split()[1:2] and row.split()[1][:4] == "2586" else row for row in rows]
    (made_up.folder / "atom.dat").write_text("\n".join(rows))
    result = made_up.init(atom=made_up.folder / "atom.dat", only=["MgII", "FeII 2586", "FeII 2600"])
    assert result["left_out"] == {"FeII 2586": "no q coefficient in the atomic data"}
    (made_up.folder / "first.toml").unlink()
    assert made_up.init(z_em=3.17)["left_out"]["FeII 2344"] == "in the Lyman-α forest"


def test_says_which_named_transitions_the_spectrum_lacks(made_up):
    warnings = made_up.init(only=["MgII", "FeII", "CaII 3934"], keep="NaI")["warnings"]
    assert [warning.partition(":")[0] for warning in warnings if "no pixels" in warning] == [
        "--only CaII 3934",
        "--keep NaI",
    ]


def test_finds_where_the_forest_ends():
    rng, wavelength_a = np.random.default_rng(0), 3500 * np.exp(np.arange(60_000) * 1e-5)
    absorbed = rng.random(60_000) < np.where(wavelength_a < 4400, 0.3, 0.03)
    flux, error = 1 - 0.5 * absorbed + 0.02 * rng.standard_normal(60_000), np.full(60_000, 0.02)
    assert forest_end_a(Spectrum(wavelength_a, flux, error)) == pytest.approx(4400, abs=35)
    assert forest_end_a(Spectrum(wavelength_a[30_000:], flux[30_000:], error[30_000:])) == 0


def test_telluric_bands_and_understated_errors_are_no_forest():
    rng, wavelength_a = np.random.default_rng(0), 5400 * np.exp(np.arange(60_000) * 1e-5)
    absorbed = rng.random(60_000) < np.where(within(wavelength_a, TELLURIC_BANDS_A), 0.9, 0.02)
    flux = 1 - 0.4 * absorbed + 0.06 * rng.standard_normal(60_000)
    assert forest_end_a(Spectrum(wavelength_a, flux, np.full(60_000, 0.02))) == 0


def test_molecular_hydrogen(tmp_path):
    (tmp_path / "truth.toml").write_text(
        'redshift = 2.6\ntransitions = ["H2J* *"]\nvelocity_kms = [-90, 90]\ndmu_ppm = 40.0\n'
        "[spectrum]\nfwhm_kms = 6.0\nwavelength_a = [3600, 4000]\n[simulation]\nsnr = 150\npixel_kms = 2.0\n"
        "[[component]]\nv_kms = 0\nb_kms = 2.5\nlog_n = { H2J1 = 14.5 }\n"
    )
    hpcvp.simulate(tmp_path / "truth.toml", tmp_path / "data")
    result = hpcvp.init(next((tmp_path / "data").glob("*.txt")), 2.6, 6, tmp_path / "h2.toml", only="H2J1", plot=False)
    assert (result["constant"], result["components"]) == ("dmu_ppm", 1)
    assert_recovers(result, 40.0, "dmu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"z": 1.1515}, "no absorption near z = 1.1515"),
        ({"z": 9.0}, "no transition can be used"),
        ({"z": float("nan")}, "--z must"),
        ({"fwhm": 45000}, "--fwhm is the resolution in km/s"),
        ({"velocity_kms": (50, -50)}, "the lower first"),
        ({"velocity_kms": (100, 200)}, "no absorption"),
        ({"only": "MgII 2796"}, "only MgII 2796 can be used"),
        ({"drop": "MgII 2800"}, "--drop: .* no transition 'MgII 2800'"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(made_up, options, message):
    with pytest.raises(hpcvp.InputError, match=message):
        made_up.init(**options)
    assert not list(made_up.folder.glob("first.*"))


def test_lines_of_trace_ions_alone_are_no_absorber(tmp_path):
    wavelength_a = 5000 * np.exp(np.arange(60_000) * 7e-6)
    flux = 1 + 0.005 * np.random.default_rng(0).standard_normal(60_000)
    for rest_a in (2852.963, 2484.021):  # Mg I and Fe I
        flux -= 0.04 * np.exp(-((wavelength_a / rest_a / (1 + Z) - 1) ** 2) / 2e-5**2)
    np.savetxt(tmp_path / "a.txt", np.column_stack([wavelength_a, flux, np.full_like(flux, 0.005)]))
    with pytest.raises(hpcvp.InputError, match="probably chance"):
        hpcvp.init(tmp_path / "a.txt", Z, FWHM, tmp_path / "a.toml", drop=["MgII", "FeII"])


@pytest.mark.parametrize("name", ["first.toml", "first.png"])
def test_nothing_is_overwritten(made_up, name):
    (made_up.folder / name).write_text("mine")
    with pytest.raises(hpcvp.InputError, match="exists already"):
        made_up.init()
    assert (made_up.folder / name).read_text() == "mine"


def test_command_passes_its_options_on_and_keeps_a_file_name_as_text(made_up):
    spectrum, out = made_up.write('a "b"\nredshift = 3 # \\.txt'), made_up.folder / "models" / "a.toml"
    options = f"--z {Z} --fwhm {FWHM} --velocity -50:60 --mask-kms -48:-40 --drop FeII_2374 --error-column 3"
    done = CliRunner().invoke(app, ["init", str(spectrum), "--out", str(out), *options.split()])
    assert "Left out (dropped, as asked): FeII 2374." in done.stdout, done.exception
    config = tomllib.loads(out.read_text())
    assert (config["redshift"], config["velocity_kms"], config["masks_kms"]) == (Z, [-50, 60], [[-48, -40]])
    assert config["spectrum"] == {"file": f"../{spectrum.name}", "error_column": 3, "fwhm_kms": FWHM}
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")

"""Input that could give a wrong Δα/α with no sign of it, followed from the files to the result."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import reference

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.target import AbsorberTarget

C, TRUTH_PPM = 299792.458, 25.0
ATOM = """
MgII 2796.353790 0.6155 2.625e8 24.305 212
MgII 2803.530982 0.3058 2.595e8 24.305 121
FeII 2382.763995 0.320 3.13e8 55.845 1505
FeII 2600.172114 0.239 2.70e8 55.845 1370
"""
CONFIG = """redshift = 1.15
transitions = ["MgII 2796", "MgII 2803", "FeII 2382", "FeII 2600"]
velocity_kms = [-50, 50]
atom = "atom.dat"
[spectrum]
file = "spectrum.txt"
fwhm_kms = 6.0
[[component]]
v_kms = -9
b_kms = 4.0
log_n = { MgII = 12.4, FeII = 12.3 }
[[component]]
v_kms = 2
b_kms = 3.0
log_n = { MgII = 12.7, FeII = 12.8 }
"""
EVEN = np.arange(-60, 60, 2.0)
GRIDS = {
    "even": lambda rng: EVEN,
    "gaps": lambda rng: EVEN[np.abs(EVEN - rng.uniform(-12, 6)) > 4],
    "single pixels missing": lambda rng: np.delete(EVEN, rng.integers(20, 24) + np.array([0, 5, 9])),
    "uneven": lambda rng: EVEN + rng.uniform(-0.3, 0.3, len(EVEN)),
    "a change of pixel size": lambda rng: np.concatenate([np.arange(-60, 0, 1.3), np.arange(0.5, 60, 1.8)]),
}


def write_absorber(folder, grid="even"):
    """Noiseless data from the reference model. Missing pixels are cut from a whole spectrum, as in real files."""
    rng, path = np.random.default_rng(3), folder / "model.toml"
    path.write_text(CONFIG)
    (folder / "atom.dat").write_text(ATOM)
    centres_a = sorted(2.15 * float(row.split()[1]) for row in ATOM.strip().splitlines())
    wanted = np.concatenate([centre * (1 + GRIDS[grid](rng) / C) for centre in centres_a])
    even = np.concatenate([centre * (1 + EVEN / C) for centre in centres_a])
    whole = even if np.isin(wanted, even).all() else wanted
    rows = np.column_stack([whole, np.ones_like(whole), np.full_like(whole, 0.005)])
    np.savetxt(folder / "spectrum.txt", rows)
    likelihood = Likelihood(hpcvp.load_model(path).with_values({"dalpha_ppm": TRUTH_PPM}))
    for pixels, flux in zip(likelihood.pixels, reference.fluxes(likelihood), strict=True):
        rows[np.isin(whole, pixels.wavelength_a), 1] = flux
    np.savetxt(folder / "spectrum.txt", rows[np.isin(whole, wanted)])
    return path


@pytest.mark.parametrize("grid", GRIDS)
def test_gaps_and_uneven_pixels_give_the_right_dalpha(tmp_path, grid):
    fit = hpcvp.fit(write_absorber(tmp_path, grid))
    assert fit["dalpha_error_ppm"] < 5
    assert fit["dalpha_ppm"] == pytest.approx(TRUTH_PPM, abs=0.1)
    assert fit["chi2"] < 0.1


@pytest.mark.parametrize(
    ("command", "file", "old", "new", "cause"),
    [
        ("check", "atom.dat", " 1370", "", "FeII 2600 in region 4 is tied to Δα/α, but atom.dat gives it no q"),
        ("fit", "atom.dat", "2382.763995", "2382.76", "gives its wavelength only to"),
        ("run", "model.toml", '"MgII 2803", "FeII 2382", "FeII 2600"', "", "no transition constrains Δα/α"),
        ("check", "model.toml", "redshift", "Q0002, z = 1.15\nredshift", "looks like a title"),
    ],
)
def test_one_message_and_status_2(tmp_path, command, file, old, new, cause):
    write_absorber(tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    arguments = [sys.executable, "-m", "hpcvp", command, "model.toml", *["--out", "run"] * (command == "run")]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    assert cause in done.stderr
    assert not (tmp_path / "run" / "summary.json").exists()


def test_free_shifts_leave_dalpha_unconstrained(tmp_path):
    path = write_absorber(tmp_path)
    path.write_text(f"shift_kms = 0.0\n{CONFIG}")
    with pytest.raises(hpcvp.InputError, match="no transition constrains"):
        hpcvp.fit(path)


def test_a_gaussian_prior_on_a_redshift_is_no_measurement_of_dalpha(tmp_path):
    path = write_absorber(tmp_path)
    one_line = CONFIG.replace('"MgII 2803", "FeII 2382", "FeII 2600"', "")
    path.write_text(one_line.replace("v_kms = 2", "v_kms = { value = 2, gaussian = [2, 5] }"))
    with pytest.raises(hpcvp.InputError, match="no transition constrains"):
        hpcvp.check(path)


def test_shifts_with_gaussian_priors_widen_dalpha(tmp_path):
    path = write_absorber(tmp_path)
    plain = hpcvp.fit(path)["dalpha_error_ppm"]
    path.write_text(f"shift_kms = {{ value = 0.0, gaussian = [0.0, 0.1] }}\n{CONFIG}")
    assert 2 * plain < hpcvp.fit(path)["dalpha_error_ppm"] < 20


def test_a_line_without_q_is_refused_though_it_is_written_faint(tmp_path):
    path = write_absorber(tmp_path)
    (tmp_path / "atom.dat").write_text(ATOM.replace(" 1370", ""))
    path.write_text(CONFIG.replace("FeII = 12.3", "FeII = 10.3").replace("FeII = 12.8", "FeII = 10.3"))
    hpcvp.check(path)
    for command in (hpcvp.fit, lambda path: hpcvp.run(path, tmp_path / "run", max_time=1e-6)):
        with pytest.raises(hpcvp.InputError, match="gives it no q"):
            command(path)


def test_labels_are_undone_with_their_thermal_fractions(tmp_path):
    path = write_absorber(tmp_path)
    path.write_text('broadening = "both"\n' + CONFIG)
    target = AbsorberTarget(Likelihood(hpcvp.load_model(path).with_values({"thermal_fraction_1": 0.2})))
    target.settle_on(target.written)
    other = {"1": "2", "2": "1"}
    swapped = target.written[[target.names.index(name[:-1] + other.get(name[-1], name[-1])) for name in target.names]]
    assert np.array_equal(target.labelled_like(swapped[None], target.written)[0], target.written)


def test_a_fit_that_runs_out_of_iterations_says_so(tmp_path, monkeypatch):
    path = write_absorber(tmp_path)
    assert hpcvp.fit(path)["settled"]
    monkeypatch.setattr("hpcvp.api.absorbers.MAX_ITERATIONS", 2)
    assert "NOT A MINIMUM" in hpcvp.fit(path)["notes"][0]


def test_check_says_each_assumption_once(tmp_path):
    model = hpcvp.load_model(write_absorber(tmp_path))
    read = model.regions[0].spectrum
    arrays = hpcvp.spectrum_from_arrays(read.wavelength_a, read.flux, read.error)
    from_arrays = replace(model, notes=(), regions=tuple(replace(r, spectrum=arrays) for r in model.regions))
    for source in (model, from_arrays):
        assert " ".join(hpcvp.check(source)["notes"]).count("in vacuum (assumed)") == 1

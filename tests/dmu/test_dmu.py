from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hpcvp
from hpcvp import formats

CONFIG = Path(__file__).parents[2] / "configs" / "h2.toml"


def injected(dmu_ppm, snr):
    """Spectra shifted by `dmu_ppm`, with a model that starts from none."""
    truth = formats.load_model(CONFIG).with_values({"dmu_ppm": dmu_ppm})
    return replace(hpcvp.simulate(truth, snr=snr).with_values({"dmu_ppm": 0.0}), simulation=None)


@pytest.mark.parametrize("dmu_ppm", [-40.0, 25.0])
@pytest.mark.parametrize(("name", "write"), [("model.toml", formats.write_toml), ("fort.13", formats.write_fort13)])
def test_injected_values_come_back_from_either_format(tmp_path, dmu_ppm, name, write):
    write(injected(dmu_ppm, snr=500), tmp_path / name)
    fit = hpcvp.fit(tmp_path / name)
    assert fit["free_parameters"] == 20  # one z and b for all the levels of a component
    assert abs(fit["dmu_ppm"] - dmu_ppm) < 3 * fit["dmu_error_ppm"] < 1.5
    assert fit["dalpha_ppm"] is None


def test_a_heavier_proton_moves_lines_of_positive_k_to_the_red(tmp_path):
    """The spectrum is made here from λ = λ0 (1 + K Δμ/μ), so a sign shared by `simulate` and `fit` cannot cancel."""
    rows = (Path(formats.__file__).parents[1] / "absorber" / "data" / "lines.csv").read_text().splitlines()
    lines = [[float(cell) for cell in row.split(",")[1:5]] for row in rows if row.startswith("H2J0,10")]
    wavelength = np.exp(np.arange(np.log(3000), np.log(3300), 1 / 299792.458))
    flux = np.ones_like(wavelength)
    for rest, strength, _, sensitivity in lines:
        v_kms = 299792.458 * (wavelength / (3 * rest * (1 + sensitivity * 100e-6)) - 1)
        flux -= strength * np.exp(-((v_kms / 6) ** 2))
    np.savetxt(tmp_path / "spectrum.txt", np.column_stack([wavelength, flux, np.full_like(flux, 1e-3)]))
    (tmp_path / "model.toml").write_text(
        'redshift = 2\ntransitions = ["H2J0 *"]\nvelocity_kms = [-25, 25]\n'
        '[spectrum]\nfile = "spectrum.txt"\nfwhm_kms = 6.0\n'
        "[[component]]\nv_kms = 0\nb_kms = 5\nlog_n = { H2J0 = 12.6 }\n"
    )
    assert hpcvp.fit(tmp_path / "model.toml")["dmu_ppm"] == pytest.approx(100, abs=1)


def test_the_posterior_holds_the_truth_and_matches_the_optimiser(tmp_path):
    summary = hpcvp.run(CONFIG, tmp_path, as_written=True, max_time=200)
    row = summary["parameters"]["dmu_ppm"]
    assert summary["converged"], summary["reasons"]
    assert summary["headline"] == ["dmu_ppm"]
    assert abs(row["mean"] - 10) < 3 * row["sd"]
    assert abs(row["mean"] - row["optimiser"]) < 4 * row["mcse"]
    assert abs(row["sd"] / row["optimiser_error"] - 1) < 4 / np.sqrt(2 * row["ess_tail"])

import shutil
from dataclasses import replace

import pytest

import hpcvp

# Two absorbers, a doublet in one region, a forest line, a mask, a thermal tie and a summed column.
MODEL = """
name = "sample"
redshift = 1.15
transitions = ["MgII 2796", "FeII 2382", "FeII 2600"]
velocity_kms = [-40, 40]
masks_a = [[5590.9, 5591.0]]
dalpha_ppm = 3.0

[spectrum]
fwhm_kms = 6.0

[simulation]
snr = 100
pixel_kms = 2.5
seed = 1

[[region]]
wavelength_a = [4643.5, 4653.5]

[[component]]
name = "blue"
v_kms = -15
b_kms = 5.0
broadening = "thermal"
log_n = { MgII = 12.4, FeII = 12.3 }

[[component]]
name = "red"
v_kms = 5
b_kms = 4.0
log_n = { MgII = { value = 12.9, minus = ["log_n_MgII_blue"] }, FeII = 12.7 }

[[component]]
name = "far"
z = 2.0
b_kms = { value = 9.0, fixed = true }
dalpha_ppm = false
log_n = { CIV = 13.3 }

[[interloper]]
wavelength_a = 5123.4
b_kms = 6.0
log_n = 12.4
"""


@pytest.fixture(scope="session")
def report_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "sample.toml"
    path.write_text(MODEL)
    return path


@pytest.fixture(scope="session")
def result(report_model):
    hpcvp.run(report_model, report_model.parent / "run", as_written=True, target_ess=100, max_time=60)
    return hpcvp.load_result(report_model.parent / "run")


@pytest.fixture(scope="session")
def altered(result):
    """The result with other entries in its summary."""
    return lambda **entries: replace(result, summary=result.summary | entries)


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on PATH")

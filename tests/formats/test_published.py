"""Real spectra and published fits."""

import csv
import re

import numpy as np
import pytest
from formats.samples import physics, save, values, written

from hpcvp.errors import InputError
from hpcvp.formats import builtin_atomic_data, load_model, read_spectrum, with_start, write_fort13, write_toml
from hpcvp.formats.tables import read_table
from hpcvp.formats.vpfit.atom import read_atom

J0120 = "alpha/J0120+2133_HIRES"


@pytest.mark.parametrize(("group", "count"), [("alpha", 8), ("q1009", 5), ("models", 16)])
def test_published_models_load_with_no_options_and_survive_both_writers(reference_data, tmp_path, group, count):
    rows = list(csv.DictReader((reference_data / group / "published.csv").read_text().splitlines()))
    assert len(rows) == count
    spectra = group != "models"
    for index, row in enumerate(rows):
        model = load_model(reference_data / group / row["model"], need_spectra=spectra)
        assert len(model.free) == int(row["free_parameters"]), row["model"]
        assert len({name.lower() for name in model.parameters}) == len(model.parameters)
        assert all(re.fullmatch(r"\w+", name, re.ASCII) for name in model.parameters)
        assert not [said for said in model.warnings if "its tie gives" in said]  # VPFIT printed the followers too
        if spectra:
            errors = [r.spectrum.error[r.spectrum.pixels_between(r.lo_a, r.hi_a)] for r in model.regions]
            assert np.count_nonzero(np.concatenate(errors) > 0) == int(row["pixels"]), row["model"]
        if group == "alpha":
            assert model.parameters["dalpha_ppm"].value == pytest.approx(float(row["dalpha_ppm"]), abs=0.011)

        write_toml(model, tmp_path / f"{index}.toml")
        again = load_model(tmp_path / f"{index}.toml", need_spectra=spectra)
        assert list(again.parameters.items()) == list(model.parameters.items())
        assert (again.components, again.atomic.lines) == (model.components, model.atomic.lines)
        write_fort13(model, tmp_path / f"{index}.13")
        again = load_model(tmp_path / f"{index}.13", need_spectra=spectra)
        assert len(again.free) == len(model.free)
        assert physics(again) == pytest.approx(physics(model), rel=1e-12)


def test_the_log_and_the_summary_give_the_fit_of_their_fort13(reference_data):
    fort13, fort18 = (load_model(reference_data / J0120 / f"z1.324.{kind}") for kind in (13, 18))
    assert values(fort18) == values(fort13)
    fort13, fort26 = (
        load_model(reference_data / f"models/zncr/PHL957_UVES.{kind}", need_spectra=False) for kind in ("f13", "f26")
    )
    assert values(fort26) == pytest.approx(values(fort13), abs=0.02)  # a few iterations apart
    assert fort26.components == fort13.components


def test_stacked_fits_are_one_model(reference_data):
    model = load_model(reference_data / "formats/q0002m422_stacked.f26", need_spectra=False)
    text = (reference_data / "formats/q0002m422_stacked.f26").read_text()
    assert len(model.regions) == text.count("%%")
    assert model.components[0].ion == "CII"
    assert model.components[0].z == "z_ah"  # led by Si IV in the next fit


def test_another_minimum_is_a_start(reference_data):
    model = load_model(reference_data / J0120 / "z1.324.13")
    started = with_start(model, load_model(reference_data / J0120 / "z1.324_lower_minimum.13"))
    assert started.parameters["dalpha_ppm"].value == pytest.approx(9.237)
    assert started.parameters["z_ad"].value == 1.32453169
    assert started.parameters["b_kms_ab"].value == pytest.approx(5.9709)
    assert [(p.lower, p.upper) for p in started.free] == [(p.lower, p.upper) for p in model.free]


def test_builtin_lines_are_those_of_the_published_table(reference_data):
    published = read_atom(reference_data / "models/espresso/atom.dat")
    for ion, lines in builtin_atomic_data(1).lines.items():
        assert set(lines) <= set(published.lines[ion])
    for ion in ("COJ0", "COJ6"):
        assert set(builtin_atomic_data().lines[ion]) == set(published.lines[ion])
    assert set(builtin_atomic_data().lines["CrII"]) == set(
        read_atom(reference_data / "models/zncr/atom.dat").lines["CrII"]
    )
    assert published.mass_u("MgII") == 25.9826
    assert published.lines["NiII"][3].sensitivity is None  # its remark holds numbers


def test_real_containers(reference_data):
    folder = reference_data / "formats"
    text = read_spectrum(folder / "q0002m422.txt.gz")
    assert (text.wavelength_a[0], text.flux[0]) == (3045.94020087, 11147.590 / 4569.9302)
    linear = read_spectrum(folder / "HE0515_MgII_up.fits")
    assert linear.wavelength_a[[0, -1]] == pytest.approx([6000, 6000 + 4499 * 0.0125], abs=1e-6)
    eso = read_spectrum(folder / "qso_uvb.fits")
    assert eso.wavelength_a[[0, -1]] == pytest.approx([3100.030, 5599.818], abs=1e-3)
    with pytest.raises(InputError, match="air or vacuum"):
        read_spectrum(folder / "PH957_f.fits")
    pair = read_spectrum(folder / "PH957_f.fits", medium="air")
    assert pair.wavelength_a[0] == pytest.approx(10**3.58109715864 * 1.0002838, abs=2e-3)
    assert np.median(pair.error) == pytest.approx(0.017475, abs=1e-6)


def test_real_catalogues(reference_data):
    table = read_table(reference_data / "catalogues/king_2012_vlt_keck.dat", ["z_abs"])
    assert (len(table.rows), table.number(table.rows[0], "da/a")) == (295, -0.340)
    table = read_table(reference_data / "catalogues/king_2012_ppm.tsv")
    assert (len(table.rows), table.text(table.rows[1], "transitions")) == (293, "d f g l")


@pytest.mark.parametrize("name", ["z0.576.13", "z1.324.13", "z1.343.13"])
def test_a_real_spectrum_in_air_is_caught(reference_data, tmp_path, name):
    spectrum = read_spectrum(reference_data / J0120 / "Q0117p2118.fits")
    text = (reference_data / J0120 / name).read_text()
    centres = [float(low) for low in re.findall(r"(?m)^ *Q\S+ +1 +(\S+)", text)]
    near = np.min(np.abs(spectrum.wavelength_a - np.c_[centres]), axis=0) < 12
    save(tmp_path / "air.txt", spectrum.wavelength_a[near] / 1.00028, spectrum.flux[near], spectrum.error[near])
    path = written(tmp_path / "fort.13", text.replace("Q0117p2118.fits", "air.txt"))
    with pytest.raises(InputError, match="were in air"):
        load_model(path, setup=reference_data / "alpha/vp_setup.dat")

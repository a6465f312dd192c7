"""The built-in table, its versions, and line lists that replace or extend it."""

import pytest
from formats.samples import CONFIG, REGIONS, written

from hpcvp.absorber.model.components import Kind
from hpcvp.errors import InputError
from hpcvp.formats import builtin_atomic_data, load_model, write_toml
from hpcvp.formats.vpfit.atom import read_atom

ATOM = "MgII 2796.3540 0.6155 2.625e8 24.305 212\nFeII 2382.7640 0.32 3.13e8 55.845 1505\n"


def transition(atomic, name):
    (found,) = (t for t in atomic.transitions(name.split()[0]) if t.name == name)
    return found


@pytest.mark.parametrize(
    ("name", "strength"),
    [
        ("CrII 2026", 0.0013),
        ("NiII 1317", 0.0596),
        ("FeII* 2333", 0.0778),
        ("FeII* 2396", 0.288),
        ("OIII 832", 0.107),
        ("NeVIII 770", 0.103),
        ("KI 7667", 0.6682),
        ("ArI 1048", 0.263),
        ("COJ0 1477", 0.0402),
    ],
)
def test_values_of_the_sources(name, strength):
    assert transition(builtin_atomic_data(), name).oscillator_strength == strength


def test_version_1_is_kept_for_stored_runs(folder):
    old = load_model(folder / "config.toml", atom="built-in-1").atomic
    assert sum(map(len, old.lines.values())) == 881
    assert transition(old, "NiII 1317").oscillator_strength == 0.146
    assert load_model(folder / "fort.13", atom=folder / "built-in-1").atomic is old
    assert load_model(written(folder / "case.toml", 'atom = "built-in-1"\n' + CONFIG)).atomic is old


def test_a_pattern_does_not_fit_a_line_that_is_listed_only_as_a_blend(tmp_path):
    config = (
        'redshift = 1\ntransitions = ["CrII *"]\nvelocity_kms = [-50, 50]\n[spectrum]\nfwhm_kms = 6\n'
        "[[component]]\nv_kms = 0\nb_kms = 4\nlog_n = { CrII = 13 }\n"
    )
    model = load_model(written(tmp_path / "case.toml", config), need_spectra=False)
    assert [region.name for region in model.regions] == ["CrII 2056", "CrII 2062", "CrII 2066"]


def test_a_file_can_add_to_the_built_in_table(folder):
    added = "! hpcvp extends: built-in\nMgII 2796.3550 0.6 2.6e8 24.305 200\nGaII 1414.402 1.77 1.97e9\n"
    model = load_model(folder / "config.toml", atom=written(folder / "more.dat", added))
    assert transition(model.atomic, "GaII 1414").oscillator_strength == 1.77
    assert [line.wavelength_a for line in transition(model.atomic, "MgII 2796").lines] == [2796.355]
    assert transition(model.atomic, "MgII 2803") == transition(builtin_atomic_data(), "MgII 2803")
    write_toml(model, folder / "out" / "again.toml")
    assert load_model(folder / "out" / "again.toml").atomic.lines == model.atomic.lines


@pytest.mark.parametrize(
    "slip", ["{} 1x26.7 0.13 1e9", "{} 1526.7 O.13 1e9", "{}1526.7 0.13 1e9 28", "{} 1526.7 0.1 1e9 1505"]
)
def test_a_slip_matters_only_in_an_ion_that_is_used(folder, slip):
    written(folder / "atom.dat", f"{slip.format('SiII')}\n{ATOM}")
    assert set(load_model(folder / "fort.13").atomic.lines) == {"MgII", "FeII"}
    written(folder / "atom.dat", f"{slip.format('FeII')}\n{ATOM}")
    with pytest.raises(InputError, match=r"atom\.dat, line 1"):
        load_model(folder / "fort.13")


def test_murphys_table_is_found_by_its_own_name(folder):
    assert "No atom.dat" in load_model(folder / "fort.13").warnings[0]
    assert not load_model(folder / "fort.13", atom="built-in").warnings
    written(folder / "MM_VPFIT_2013-11-10.dat", ATOM)
    assert load_model(folder / "fort.13").atomic.origin == "MM_VPFIT_2013-11-10.dat"
    assert "not MM_VPFIT_2013-11-10.dat" in load_model(folder / "config.toml").warnings[0]
    written(folder / "MM_VPFIT_2013-11-10_noiso.dat", ATOM.replace("212", "211"))
    with pytest.raises(InputError, match="--atom"):
        load_model(folder / "fort.13")


def test_the_sensitivity_of_co_is_a_k(folder):
    atom = written(folder / "atom.dat", "COJ0 1477.5650 0.04 1e9 28.0 0.02\n")
    assert transition(read_atom(atom), "COJ0 1477").shift_kms()[0] == pytest.approx(0.02 * 0.299792458)
    model = load_model(written(folder / "co.13", REGIONS + "COJ0 13 2.5 2 0.0qa 0 0 0\n"))
    assert model.parameters["dmu_ppm"].kind == Kind.DMU and model.atomic.mass_u("COJ0") == 28


def test_ions_without_any_q_are_fitted_without_the_constant(tmp_path):
    config = (
        'redshift = 0\ntransitions = ["SII *"]\nvelocity_kms = [-50, 50]\n[spectrum]\nfwhm_kms = 6\n'
        "[[component]]\nv_kms = 0\nb_kms = 4\nlog_n = { SII = 14 }\n"
    )
    model = load_model(written(tmp_path / "case.toml", config), need_spectra=False)
    assert "dalpha_ppm" not in model.parameters and "dalpha_ppm = false" in model.warnings[0]
    asked = load_model(written(tmp_path / "case.toml", "dalpha_ppm = 0\n" + config), need_spectra=False)
    assert asked.parameters["dalpha_ppm"].free

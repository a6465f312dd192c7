import hashlib
from math import log10

import pytest
from formats.samples import REGIONS, ROWS, SETUP, physics, values, written
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpcvp.absorber.model.components import Kind
from hpcvp.errors import InputError
from hpcvp.formats import load_model, with_start, write_fort13

MG, FE, KAPPA = 24.305, 55.845, 0.0166289
ATOM = "Mg II 2796.3540 0.6155 2.625e8 25.98 212 remark 7\nFeII 2382.76 0.32 3.13D8 M03 55\nend\nCaII nonsense\n"


def load(folder, rows, regions=REGIONS):
    return load_model(written(folder / "case.13", regions + rows))


def test_a_plain_model(folder):
    model = load_model(folder / "fort.13")
    assert values(model) == {
        "dalpha_ppm": 2.5,
        "z_aa": 1.15,
        "b_kms_aa": 4.0,
        "log_n_MgII_aa": 12.6,
        "log_n_FeII_aa": 12.6,
    }
    assert (model.parameters["b_kms_aa"].lower, model.parameters["b_kms_aa"].upper) == (1.0, 50.0)
    assert [region.instrument.sigma_kms for region in model.regions] == pytest.approx([2.547965, 2.5])
    assert (model.regions[0].name, model.line_rule) == ("FeII 2382", "vpfit")
    assert model.regions[0].spectrum is model.regions[1].spectrum
    assert model.inputs["spectrum.txt"] == hashlib.sha256((folder / "spectrum.txt").read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("mode", "iron_b2"),
    [
        ("0 0", 16 * MG / FE),
        ("0 1e4", 16 + KAPPA * 1e4 * (1 / FE - 1 / MG)),
        ("3 0", 9 + (16 - 9) * MG / FE),
    ],
)
def test_tied_widths_with_the_leader_last(folder, mode, iron_b2):
    model = load(folder, f"FeII 12 1.15AA 3AA 0QA 0 0 0\nMgII 12 1.15aa 4aa 0qa {mode} 0\n")
    assert [model.b_kms(c) ** 2 for c in model.components] == pytest.approx([iron_b2, 16])


def test_two_leaders_free_both_widths(folder):
    rows = "FeII 12 1.15a 3wa 0q 0 0 0\nMgII 12 1.15A 4wa 0Q 0 0 0\nC IV 12 1.15A 5WA 0SZ 0 0 0\n"
    model = load(folder, rows)
    thermal = (16 - 9) / (1 / MG - 1 / FE)
    carbon = (16 - thermal / MG + thermal / 12.011) ** 0.5
    assert [model.b_kms(c) for c in model.components] == pytest.approx([3, 4, carbon])
    assert values(model)["thermal_fraction_wa"] == pytest.approx(thermal / MG / 16)
    assert len(model.free) == 7


def test_sums_and_copied_patterns(folder):
    rows = """\
MgII 13.0x 1.15a 4a 0q 0 1 0
MgII 12.5x 1.1501b 4b 0Q 0 1 0
FeII 12.2% 1.15A 4A 0Q 0 0 0
FeII 11.0X 1.1501B 4B 0Q 0 0 0
"""
    model = load(folder, rows)
    first = log10(10**13 - 10**12.5)
    assert [model.log_n(c) for c in model.components] == pytest.approx([first, 12.5, first - 0.8, 11.7])
    assert sum(p.kind == Kind.LOG_N for p in model.free) == 3


def test_special_rows(folder):
    pivot_z = 6012.0 / 1215.6701 - 1
    model = load(
        folder,
        f"{ROWS}<> 1.02 {pivot_z}SZ -3.0 0SZ 0 0 0\n__ 0.01SC 0SZ 0SZ 0SZ 0 0 1\n"
        ">> 1SH 0SZ 0.2GA 0SZ 0 0 1\n>> 1SH 0SZ 0.2ga 0SZ 0 0 2\n?? 12 3.945 70 0QA 0 0 2\n",
    )
    blue, red = model.regions
    assert (red.continuum, red.slope, red.pivot_a) == ("continuum_2", "slope_2", pytest.approx(6012.0))
    assert (blue.zero, blue.shift, red.shift, blue.continuum) == ("zero_1", "shift_kms_2", "shift_kms_2", None)
    assert not model.parameters["zero_1"].free
    assert (model.components[-1].region, model.components[-1].constant) == (1, None)


def test_constants_by_label_and_unit(folder):
    written(folder / "vp_setup.dat", "novars 4\ndaoaunit 1e-5\n")
    rows = "MgII 12 1.15 4 -2.02E-01qa 0 0 0\nFeII 12 1.15EA 4 1qb 0 0 0\nMgI 12 1.15 4 0.3SE 0 0 0\n"
    model = load(folder, rows + "H2J0 14 2.6h 2h 0.5m 0 1 0\nH2J1 14 2.6H 2H 0.5M 0 0 0\n")
    constants = [model.parameters[c.constant] for c in model.components]
    assert [p.name for p in constants] == ["dalpha_ppm", "dalpha_ppm_qb", "dalpha_ppm_fixed", "dmu_ppm", "dmu_ppm"]
    assert [p.value for p in constants] == pytest.approx([-2.02, 10, 3, 5, 5])
    assert [p.free for p in constants] == [True, True, False, True, True]


def test_stacked_fits_number_their_own_regions(folder):
    fit = "%% spectrum.txt 1 {} vsig=2.5\n! Stats: 1 2 3\n {} 1.15a 0.0 4.0b******* 12.6 nan 1.0E+00q 2.0 1 [ 0 0 1 0\n"
    text = fit.format("5122 5124", "Fe II") + fit.format("6011 6013", "MgII")
    model = load_model(written(folder / "fort.26", text))
    assert [(c.ion, c.region, c.z) for c in model.components] == [("FeII", 0, "z_a"), ("MgII", 1, "z_a_2")]


def test_a_tabulated_profile_and_a_stated_resolution(folder):
    written(folder / "lsf.dat", "-1 1\n0 2\n1 5\n")
    written(folder / "spectrum.txt", "RESVEL 7.0\n" + (folder / "spectrum.txt").read_text())
    regions = REGIONS.replace("vfwhm=6.0", "pfinst=lsf.dat").replace("vsig=2.5", "")
    with pytest.raises(InputError, match="nsubmin"):
        load(folder, ROWS, regions)
    written(folder / "vp_setup.dat", SETUP + "nsubmin 3\nnsubmax 3\n")
    tabulated, gaussian = (region.instrument for region in load(folder, ROWS, regions).regions)
    assert (tabulated.weights, tabulated.steps_per_pixel) == ((0.125, 0.25, 0.625), 3)
    assert gaussian.sigma_kms == pytest.approx(7 / 2.35482)


def test_where_atomic_data_come_from(folder, monkeypatch, tmp_path):
    assert "built-in" in load_model(folder / "fort.13").atomic.origin
    written(folder.parent / "atom.dat", ATOM)
    atomic = load_model(folder / "fort.13").atomic
    (magnesium,), (iron,) = atomic.lines.values()
    assert (magnesium.sensitivity, magnesium.wavelength_step_a, iron.sensitivity) == (212, 1e-4, None)
    assert (atomic.mass_u("MgII"), atomic.mass_u("FeII"), iron.gamma_per_s) == (25.98, FE, 3.13e8)
    monkeypatch.setenv("ATOMDIR", str(written(tmp_path / "mine.dat", ATOM)))
    monkeypatch.setenv("VPFSETUP", str(written(tmp_path / "setup", SETUP.replace("1e-6", "1e-5"))))
    model = load_model(folder / "fort.13")
    assert (model.atomic.origin, values(model)["dalpha_ppm"]) == ("mine.dat", pytest.approx(25))
    assert [said[:6] for said in model.warnings] == ["Set-up"]  # the atom.dat beside the model is the same
    written(tmp_path / "mine.dat", ATOM + "\n")
    assert "from $ATOMDIR, and not" in load_model(folder / "fort.13").warnings[1]
    assert load_model(folder / "fort.13", atom=folder.parent / "atom.dat").atomic.origin == "atom.dat"


def test_a_template_needs_no_spectrum(folder):
    (folder / "spectrum.txt").unlink()
    with pytest.raises(InputError, match=r"line 2: the spectrum 'spectrum\.txt' was not found"):
        load_model(folder / "fort.13")
    assert load_model(folder / "fort.13", need_spectra=False).regions[0].spectrum is None


def test_a_value_on_its_limit_by_rounding_is_clipped(folder):
    written(folder / "vp_setup.dat", SETUP.replace("bvalmin 1.0", "bvalmin 1.004"))
    assert values(load(folder, "MgII 12 1.15 1.00 0q 0 0 0"))["b_kms_1"] == 1.004
    with pytest.raises(InputError, match="line 5: b_kms_1 starts at 1, outside"):
        load(folder, "MgII 12 1.15 1.000 0q 0 0 0")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MgII 12.6", "MgII NaN", "line 5: 'NaN' is not a finite number"),
        ("MgII", "MgIII", "line 5: unknown ion 'MgIII'.*Did you mean 'MgII'"),
        ("MgII 12.6", "MgII 4e12", "log10"),
        ("0.00 1.00E+00", "2.0 1e4", "not both"),
        (" 2.5qa", "", "no Δα/α column"),
        ("1.00E+00 0", "1.00E+00 3", "names region 3"),
        ("5122.0 5124.0", "512.2 512.4", "line 2: .* lies outside"),
        ("5122.0 5124.0", "5300 5301", "no good pixels"),
        ("vsig=2.5", "wsig=0.1", "give the resolution"),
        ("FeII 12.6", "H2J0 14", "ties dalpha_ppm to dmu_ppm"),
        ("4.0aa", "4.0wa", "exactly two rows"),
    ],
)
def test_bad_models_are_refused_by_cause(folder, old, new, message):
    with pytest.raises(InputError, match=message):
        load_model(written(folder / "bad.13", (REGIONS + ROWS).replace(old, new, 1)))


@pytest.mark.parametrize(("setup", "message"), [(None, "unit .* is unknown"), ("novars 4", "daoaunit 1e-6")])
def test_the_unit_of_the_fourth_variable_is_never_guessed(folder, setup, message):
    (folder / "vp_setup.dat").unlink() if setup is None else written(folder / "vp_setup.dat", setup)
    with pytest.raises(InputError, match=message):
        load_model(folder / "fort.13")


def test_too_many_components(folder):
    with pytest.raises(InputError, match="limit of 5,000"):
        load(folder, "MgII 12 1.15 4 0Q 0 0 0\n" * 5001)


@pytest.mark.parametrize("separator", ["\t", ",", ";", " & "])
def test_saved_another_way(folder, separator):
    rows = "".join(separator.join(row.split()) + "\n\n" for row in (REGIONS + ROWS).splitlines())
    model = load_model(written(folder / "other.13", "\ufeffMy fit\r\n" + rows.replace("\n", "\r\n")))
    assert model.parameters == load_model(folder / "fort.13").parameters


def test_a_start_keeps_the_priors_and_must_lie_inside_them(folder):
    model = load_model(folder / "fort.13")
    other = load(folder, "FeII 12.1 1.15002b 5c -3q 0 1 0\nMgII 12.2 1.15002B 5C -3Q 0 0 0\n")
    started = with_start(model, other)
    assert physics(started) == pytest.approx(physics(other), rel=1e-9)
    assert started.parameters["z_aa"].upper == model.parameters["z_aa"].upper
    with pytest.raises(InputError, match=r"z_aa starts at 1\.1503, outside its prior"):
        with_start(model, load(folder, ROWS.replace("1.15", "1.1503")))
    with pytest.raises(InputError, match="not the same model"):
        with_start(model, load(folder, ROWS.replace("FeII", "MgI")))


def test_writing_overwrites_no_other_file(folder):
    model = load_model(folder / "fort.13")
    written(folder / "atom.dat", ATOM)
    write_fort13(model, folder / "best.13")
    assert ((folder / "atom.dat").read_text(), (folder / "vp_setup.dat").read_text()) == (ATOM, SETUP)
    again = load_model(folder / "best.13")
    assert (again.parameters, again.atomic.lines) == (model.parameters, model.atomic.lines)


def test_writing_leaves_its_neighbours_as_they_were_read(folder):
    (folder / "vp_setup.dat").rename(folder.parent / "vp_setup.dat")
    before = load_model(folder / "fort.13")
    write_fort13(load_model(folder / "fort.13", atom=written(folder.parent / "other.dat", ATOM)), folder / "best.13")
    after = load_model(folder / "fort.13")
    assert (after.parameters, after.atomic.lines, after.notes) == (before.parameters, before.atomic.lines, before.notes)


TOKENS = ["", "0", "-1", "1e99", "1e-99", "nan", "*", "%", "5%", "1x", "1X", "3wa", "<>", "__", ">>", "??", "!", "\n"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(st.tuples(st.integers(0, 99), st.sampled_from(TOKENS) | st.text(max_size=3)), max_size=3))
def test_damage_gives_a_model_or_a_message(folder, edits):
    words = (REGIONS + ROWS + "<> 1.0 3.2SZ 0.0 0SZ 0 0 1\n").replace("\n", " \n ").split(" ")
    for place, token in edits:
        words[place % len(words)] = token
    try:
        model = load_model(written(folder / "damaged.13", " ".join(words)))
    except InputError:
        return
    assert all(p.lower <= p.value <= p.upper for p in model.free)


def test_without_a_set_up_file_b_may_be_as_low_as_vpfit_allows(folder):
    (folder / "vp_setup.dat").unlink()
    for b_kms, lower in ((0.05, 0.05), (0.6, 0.5)):
        assert load(folder, f"MgII 12.6 1.15 {b_kms} 0 0 0\n").parameters["b_kms_1"].lower == lower
    with pytest.raises(InputError, match="outside its prior"):
        load(folder, "MgII 12.6 1.15 0.030 0 0 0\n")

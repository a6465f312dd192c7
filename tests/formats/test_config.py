import re
from dataclasses import replace
from math import log10
from pathlib import Path

import numpy as np
import pytest
from formats.samples import C_KMS, CONFIG, LINES, arrays, physics, save, values, written
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hpcvp
from hpcvp.absorber.model.components import Simulation
from hpcvp.errors import InputError
from hpcvp.formats import builtin_atomic_data, load_model, write_fort13, write_toml
from hpcvp.formats.config import schema

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = re.findall(r"```toml\n(.*?)```", (DOCS / "config.md").read_text(), re.DOTALL)
IN_ONE_FOLDER = [HealthCheck.function_scoped_fixture]


def load(folder, text):
    return load_model(written(folder / "case.toml", text))


def assert_same(again, model):
    assert list(again.parameters.items()) == list(model.parameters.items())
    assert again.components == model.components
    assert [replace(r, spectrum=None) for r in again.regions] == [replace(r, spectrum=None) for r in model.regions]
    for key in ("name", "redshift", "line_rule", "sampler", "simulation", "error_scale"):
        assert getattr(again, key) == getattr(model, key)


def test_a_simulation_never_replaces_a_named_file(folder):
    unnamed = '[[spectrum]]\nname = "made up"\nfwhm_kms = 6.0\n[simulation]\nsnr = 50\n[[spectrum]]'
    with pytest.raises(InputError, match="only some of its spectra name a file"):
        hpcvp.check(written(folder / "case.toml", CONFIG.replace("[spectrum]", unnamed)))


@pytest.mark.parametrize(("floor_kms", "is_lost"), [(0.5, False), (3.0, True)])
def test_a_fort13_says_when_it_cannot_hold_the_floor_of_tied_widths(folder, floor_kms, is_lost):
    model = load(folder, f"{CONFIG}b_turb_kms = 0\nb_floor_kms = {floor_kms}\n")
    assert any("b_floor_kms" in sentence for sentence in write_fort13(model, folder / "again.13")) == is_lost


def test_a_fort13_keeps_the_floor_that_holds_up_a_heavier_ion(folder):
    model = load(folder, f"{CONFIG.replace('4.0', '1.2')}temperature_k = 2000\nb_floor_kms = 1.0\n")
    write_fort13(model, folder / "again.13")
    again = load_model(folder / "again.13")
    assert [again.b_kms(component) for component in again.components] == pytest.approx([1.2, 1.0])


def test_a_short_config(folder):
    model = load(folder, CONFIG.replace("v_kms = 0", "v_kms = { value = 3, limits = [-5, 5], gaussian = [0, 2] }"))
    assert [region.name for region in model.regions] == ["MgII 2796", "MgII 2803", "FeII 2382", "FeII 2600"]
    assert model.regions[0].hi_a == pytest.approx(LINES["MgII 2796"] * 2.15 * (1 + 60 / C_KMS), abs=2e-3)
    assert {p.name for p in model.free} == {"dalpha_ppm", "z_1", "b_kms_1", "log_n_MgII_1", "log_n_FeII_1"}
    z = model.parameters["z_1"]
    assert (np.array([z.value, z.lower, z.upper]) - 1.15) * C_KMS / 2.15 == pytest.approx([3, -5, 5])
    assert z.gaussian == pytest.approx((1.15, 2 * 2.15 / C_KMS))


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_load_and_round_trip(folder, example):
    save(folder / "other.txt", *arrays(noise=0.03))
    model = load(folder, example)
    write_toml(model, folder / "out" / "again.toml")
    assert_same(load_model(folder / "out" / "again.toml"), model)
    write_fort13(model, folder / "out" / "again.13")
    again = load_model(folder / "out" / "again.13", need_spectra=model.simulation is None)
    assert again.line_rule == model.line_rule
    assert len(again.free) == len(model.free)
    assert physics(again) == pytest.approx(physics(model), rel=1e-8)


def test_the_manual_names_every_key():
    manual = (DOCS / "config.md").read_text() + (DOCS / "spectra.md").read_text()
    tables = [table for table in vars(schema).values() if hasattr(table, "model_fields")]
    assert {key for table in tables for key in table.model_fields if not re.search(rf"\b{key}\b", manual)} == set()


def test_the_long_example(folder):
    save(folder / "other.txt", *arrays(noise=0.03))
    model = load(folder, EXAMPLES[1])
    iron = [region for region in model.regions if region.name == "FeII 2382"]
    assert (len(model.regions), [r.shift for r in iron]) == (8, [None, "shift_kms_spectrum_2"])
    assert C_KMS * (np.array(iron[0].masks_a[0]) / 2382.764 / 2.15 - 1) == pytest.approx([20, 25], abs=0.05)
    assert iron[1].instrument.sigma_kms == pytest.approx(C_KMS / 45000 / 2.35482)
    assert model.log_n(model.components[0]) == pytest.approx(log10(1e13 - 10**12.3))
    assert model.b_kms(model.components[1]) == pytest.approx(4 * (0.5 + 0.5 * 24.305 / 55.845) ** 0.5)
    assert values(model)["z_x1"] == pytest.approx(5591 / 1215.6701 - 1)
    assert (model.components[-1].constant, model.sampler) == (None, {"chains": 8, "target_ess": 1000})


def test_molecules_share_one_dmu_and_no_pixel_counts_twice(folder):
    model = load(folder, EXAMPLES[2])
    assert [c.constant for c in model.components] == ["dmu_ppm"] * 3 + [None]
    assert model.simulation == Simulation(60, 1) and all(region.spectrum is None for region in model.regions)
    edges = [edge for span in sorted((region.lo_a, region.hi_a) for region in model.regions) for edge in span]
    assert edges == sorted(edges) and edges[0] > 3700 and edges[-1] < 4000
    assert any(" + " in region.name for region in model.regions)


def test_pointing_at_vpfit(folder):
    model = load(folder, EXAMPLES[3])
    assert (model.parameters["b_kms_aa"].upper, model.parameters["dalpha_ppm"].gaussian) == (8, (0, 20))
    assert model.parameters["z_aa"].upper == pytest.approx(1.15 + 2.15 * 25 / C_KMS, abs=1e-12)
    assert {"case.toml", "fort.13", "vp_setup.dat", "spectrum.txt"} == set(model.inputs)


def test_priors_on_a_vpfit_model_reach_its_ties_and_are_checked(folder):
    model = load(folder, 'vpfit = "fort.13"\n[priors]\nb_kms = [0.3, 30]\n').with_values({"b_kms_aa": 0.4})
    assert [model.b_kms(component) for component in model.components] == pytest.approx([0.4, 0.4], abs=1e-3)
    with pytest.raises(InputError, match="b_kms"):
        load(folder, 'vpfit = "fort.13"\n[priors]\nb_kms = [0, 30]\n')


def test_regions_that_share_masks_keep_their_own_pixels_in_a_fort13(folder):
    model = load_model(folder / "fort.13")
    masked = replace(model, regions=tuple(replace(r, masks_a=((5122.2, 5122.3),)) for r in model.regions))
    write_fort13(masked, folder / "masked.13")
    for region in load_model(folder / "masked.13").regions:
        assert region.spectrum.wavelength_a[0] < region.lo_a + 0.1


def test_ties_and_labels(folder):
    second = '[[component]]\nv_kms = 9\nb_kms = "b_kms_1"\nlog_n = { FeII = 12 }\ndalpha_ppm = "b"\n'
    model = load(folder, 'broadening = "thermal"\n' + CONFIG + second)
    assert model.b_kms(model.components[2]) == pytest.approx(4 * (24.305 / 55.845) ** 0.5)
    assert [c.constant for c in model.components] == ["dalpha_ppm", "dalpha_ppm", "dalpha_ppm_b"]
    assert "dalpha_ppm" in load(folder, CONFIG + 'dalpha_ppm = "a"\n' + second).parameters
    assert "dalpha_ppm" not in load(folder, "dalpha_ppm = false\n" + CONFIG).parameters


def test_all_covered(folder):
    model = load(folder, re.sub(r"transitions = .*", 'transitions = "all covered"', CONFIG))
    assert {region.name for region in model.regions} == set(LINES)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fwhm_kms", "fwhm_km", "line 7: unknown key 'spectrum.fwhm_km'. Did you mean 'fwhm_kms'"),
        ("b_kms = 4.0", "b_km = 4.0", "line 11: unknown key .* Did you mean 'b_kms'"),
        ("b_kms = 4.0", "b_kms = { valeu = 4.0 }", "line 11: .* Did you mean 'value'"),
        ("b_kms = 4.0", "b_kms = 4.0\nredshift = 1", "top of the file"),
        ("b_kms = 4.0", "b_kms = nan", "line 11: .*b_kms"),
        ("b_kms = 4.0", "b_kms = 4,0", "line 11: is not valid TOML"),
        ("b_kms = 4.0", "b_kms = 0.1", "line 11: b_kms_1 starts at 0.1, outside its prior"),
        ("b_kms = 4.0", 'b_kms = "width"', "width has no value"),
        ("b_kms = 4.0", 'b_kms = "z_1"', "used as b_kms here, but as z"),
        ("MgII = 12.6", "MgII = 4e12", "log10"),
        ("MgII = 12.6", "mgii = 12.6", "line 12: unknown ion 'mgii'.*Did you mean 'MgII'"),
        ("MgII 2796", "MgII 2795", "line 2: .*nearest is 'MgII 2796'"),
        ("MgII 2796", "MgI 2852", "no component has a log_n for MgI"),
        ("FeII 2600", "FeII 2586", "outside the spectrum"),
        ("fwhm_kms = 6.0", "", "needs its resolution"),
        ("[-60, 60]", "[60, -60]", "line 3: .*low below high"),
        ("[[component]]", "[sampler]\nchain = 4\n[[component]]", "line 10: .*Did you mean 'chains'"),
        ("[[component]]", "[parameters]\nz_2 = 1.15\n[[component]]", "line 10: the model has no parameter 'z_2'"),
        ("[[component]]", "[[region]]\nwavelength_a = [6012, 6014]\n[[component]]", "count twice"),
    ],
)
def test_bad_configs_are_refused_with_line_and_fix(folder, old, new, message):
    with pytest.raises(InputError, match=message):
        load(folder, CONFIG.replace(old, new, 1))


def test_a_changed_spectrum_is_stored_and_not_taken_from_its_old_file(folder):
    model = load_model(folder / "config.toml")
    changed = replace(model.regions[0].spectrum, error=model.regions[0].spectrum.error * 1.1)
    model = replace(model, regions=tuple(replace(region, spectrum=changed) for region in model.regions))
    for write, name in ((write_toml, "new.toml"), (write_fort13, "new.13")):
        write(model, folder / name)
        assert np.array_equal(load_model(folder / name).regions[0].spectrum.error, changed.error)


def test_a_fort13_keeps_masks_as_bad_pixels_and_refuses_what_it_cannot_hold(folder):
    write_fort13(load(folder, "masks_a = [6012.0, 6012.2]\n" + CONFIG), folder / "masked.13")
    spectrum = load_model(folder / "masked.13").regions[0].spectrum
    assert np.array_equal(spectrum.error < 0, np.abs(spectrum.wavelength_a - 6012.1) <= 0.1)
    with pytest.raises(InputError, match=r"cannot be written as a fort\.13"):
        write_fort13(load(folder, CONFIG + "thermal_fraction = { value = 0.3, fixed = true }"), folder / "no.13")


def number(low, high):
    fixed = st.sampled_from(["", ", fixed = true", f", gaussian = [{low}, 2.5]"])
    return st.builds("{{ value = {!r}{} }}".format, st.floats(low, high), fixed)


CLOUD = st.builds(
    "[[component]]\nv_kms = {}\nb_kms = {}\nlog_n = {{ MgII = {}, {} = {} }}\n{}\n{}\n".format,
    number(-20, 20),
    number(3, 9),
    number(11, 12.5),
    st.sampled_from(["FeII", '"C II*"', "H2J1", "HI"]),
    number(11, 12.5),
    st.sampled_from(["", 'broadening = "thermal"', "temperature_k = 5000", "b_turb_kms = 2"]),
    st.sampled_from(["", "dalpha_ppm = false", 'dalpha_ppm = "b"', "region = 2", "dmu_ppm = 3"]),
)


@settings(suppress_health_check=IN_ONE_FOLDER)
@given(clouds=st.lists(CLOUD, max_size=3), top=st.sampled_from(["", "zero = 0.01", "slope = 2\ncontinuum = 1.01"]))
def test_any_config_survives_both_writers(folder, clouds, top):
    model = load(folder, "\n".join([top, CONFIG, *clouds]))
    write_toml(model, folder / "again.toml")
    assert_same(load_model(folder / "again.toml"), model)
    write_fort13(model, folder / "again.13")
    again = load_model(folder / "again.13")
    assert len(again.free) == len(model.free)
    assert physics(again) == pytest.approx(physics(model), rel=1e-8)
    for name in ("dalpha_ppm", "dmu_ppm"):
        assert [c.constant == name for c in again.components] == [c.constant == name for c in model.components]


SECOND = "[[component]]\nv_kms = 20\nb_kms = 5.0\nlog_n = { MgII = 12, FeII = 12 }\n"


def test_the_headline_keeps_its_components_in_a_fort13(folder):
    write_fort13(load(folder, CONFIG + 'dalpha_ppm = "b"\n' + SECOND), folder / "again.13")
    assert [c.constant for c in load_model(folder / "again.13").components] == ["dalpha_ppm_b"] * 2 + ["dalpha_ppm"] * 2


@pytest.mark.parametrize(
    ("tie", "least_kms", "iron_kms"), [("temperature_k = 1e4", 2.616, 1.726), ("b_turb_kms = 2", 2.0, 2.0)]
)
def test_b_stays_above_its_fixed_part(folder, tie, least_kms, iron_kms):
    write_fort13(first := load(folder, f"{CONFIG}{tie}\n"), folder / "again.13")
    for model in (first, load_model(folder / "again.13")):
        b = model.parameters[model.components[0].b]
        assert b.lower == pytest.approx(least_kms, abs=1e-3)
        assert model.b_kms(model.components[1], {b.name: b.lower}) == pytest.approx(iron_kms, abs=1e-3)
    with pytest.raises(InputError, match=r"line 11: b_kms_1 is 1.9, but its temperature_k or b_turb_kms alone gives 2"):
        load(folder, f"{CONFIG.replace('4.0', '1.9')}{tie}\n")


def test_limits_of_its_own_let_b_below_its_fixed_part_and_lose_no_line(folder):
    text = CONFIG.replace("4.0", "{ value = 1.9, limits = [0.5, 50] }") + "temperature_k = 1e4\n"
    assert len(hpcvp.check(written(folder / "case.toml", text))["regions"][0]["transitions"]) == 1


def test_a_shared_b_keeps_its_stated_reference_mass(folder):
    first = CONFIG.replace("4.0", '{ name = "b", value = 4.0 }') + "reference_mass_u = 12\n"
    model = load(folder, 'broadening = "thermal"\n' + first + SECOND.replace("5.0", '"b"'))
    assert [model.b_kms(c) for c in model.components] == pytest.approx([2.811, 1.854] * 2, abs=1e-3)


def test_a_velocity_in_the_table_of_parameters_is_not_taken_for_a_redshift(folder):
    with pytest.raises(InputError, match="v1 is a redshift in"):
        load(folder, CONFIG.replace("v_kms = 0", 'v_kms = "v1"') + "[parameters]\nv1 = 12\n")


def test_a_thermal_fraction_shared_by_two_widths_is_not_split_in_a_fort13(folder):
    shared = 'thermal_fraction = "f"\n'
    with pytest.raises(InputError, match="several widths share f"):
        write_fort13(load(folder, CONFIG + shared + SECOND + shared), folder / "again.13")


KEYS = sorted({key for table in vars(schema).values() for key in getattr(table, "model_fields", ())})
ODD = [
    "0",
    "-1",
    "1e90",
    "inf",
    "true",
    "false",
    '""',
    '"z_1"',
    '"*"',
    "[]",
    "[0, 1e9]",
    "[[1, 2]]",
    "{}",
    "{ value = 1 }",
]


@settings(max_examples=300, suppress_health_check=IN_ONE_FOLDER)
@given(key=st.sampled_from(KEYS), value=st.sampled_from(ODD))
def test_any_value_of_any_key_gives_a_model_or_a_message(folder, key, value):
    homes = {"": schema.Config, "[spectrum]\n": schema.SpectrumTable, "[[component]]\n": schema.ComponentTable}
    for header in (header for header, table in homes.items() if key in table.model_fields):
        text = re.sub(rf"(?m)^{key} = .*\n", "", CONFIG).replace(header, f"{header}{key} = {value}\n", 1)
        try:
            model = load(folder, text)
        except InputError:
            continue
        assert all(p.lower <= p.value <= p.upper for p in model.free)


@pytest.mark.parametrize(
    ("name", "wavelength_a", "strength", "q"),
    [
        ("MgII 2796", 2796.35379, 0.6155, 212),
        ("FeII 2382", 2382.763995, 0.320, 1505),
        ("SiII 1526", 1526.70698, 0.133, 47),
    ],
)
def test_builtin_isotopes_add_up_to_the_composite_line(name, wavelength_a, strength, q):
    (line,) = (t for t in builtin_atomic_data().transitions(name.split()[0]) if t.name == name)
    assert line.wavelength_a == pytest.approx(wavelength_a, abs=2e-5)
    assert (line.oscillator_strength, line.sensitivity) == (pytest.approx(strength), q)


def test_saved_another_way(folder):
    text = "\ufeff" + CONFIG.replace("[spectrum]", "[Spectrum]").replace("b_kms", "B_KMS").replace("\n", "\r\n")
    assert load(folder, text).parameters == load_model(folder / "config.toml").parameters

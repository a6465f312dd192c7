"""No pixel counts twice unless the user, or the rule for VPFIT's edges, says so."""

import shutil

import pytest
from formats.samples import CONFIG, REGIONS, ROWS, written

from hpcvp.absorber.model.line_selection import region_pixels
from hpcvp.errors import InputError
from hpcvp.formats import load_model, write_fort13, write_toml


def fitted(model):
    pixels = (region_pixels(model, region) for region in model.regions)
    return sorted(wavelength for own in pixels for wavelength in own.wavelength_a[own.good])


def with_regions(folder, more, rows=ROWS):
    return written(folder / "case.13", REGIONS.removesuffix("  *\n") + more + "  *\n" + rows)


@pytest.mark.parametrize(
    "again", ["spectrum.txt 1 5122.0 5124.0", "copy.txt 1 5122.0 5124.0", "spectrum.txt 1 5122.5 5123.0"]
)
def test_a_region_listed_twice_counts_once(folder, again):
    shutil.copy(folder / "spectrum.txt", folder / "copy.txt")
    model = load_model(with_regions(folder, f"{again} vfwhm=6\n"), atom="built-in")
    assert fitted(model) == fitted(load_model(folder / "fort.13"))
    assert len(model.regions) == 2 and "line 4" in model.warnings[0]


def test_a_partial_overlap_counts_once_in_every_written_form(folder):
    model = load_model(with_regions(folder, "spectrum.txt 1 5123.8 5125.5 vfwhm=6\n"))
    whole = fitted(load_model(written(folder / "whole.13", REGIONS.replace("5124.0", "5125.5") + ROWS)))
    write_toml(model, folder / "again.toml")
    write_fort13(model, folder / "again.13")
    assert (
        fitted(model) == fitted(load_model(folder / "again.toml")) == fitted(load_model(folder / "again.13")) == whole
    )
    assert set(model.warnings) <= set(load_model(folder / "again.toml").warnings)


def test_edges_keep_vpfits_count_where_no_constant_is_measured(folder):
    rows = ROWS.replace("2.5qa", "0.0SE").replace("2.5QA", "0.0SE")
    model = load_model(with_regions(folder, "spectrum.txt 1 5123.8 5125.5 vfwhm=6\n", rows), atom="built-in")
    assert len(fitted(model)) > len(set(fitted(model))) and "count twice" in model.warnings[0]


def test_a_component_keeps_its_region_when_an_earlier_one_is_dropped(folder):
    more = "spectrum.txt 1 5122.0 5124.0 vfwhm=6\nspectrum.txt 1 5589.0 5591.5 vfwhm=6\n"
    model = load_model(with_regions(folder, more, ROWS + "FeII 12 1.15 3 0.0SE 0 0 4\n"))
    assert model.regions[model.components[-1].region].lo_a == 5589.0
    with pytest.raises(InputError, match="line 4: every pixel"):
        load_model(with_regions(folder, more, ROWS + "FeII 12 1.15 3 0.0SE 0 0 3\n"))
    allowed = load_model(written(folder / "case.toml", 'vpfit = "case.13"\nallow_overlap = true\n'))
    write_fort13(allowed, folder / "again.13")
    assert len(allowed.regions) == len(load_model(folder / "again.13").regions) == 4


def test_a_config_cannot_list_one_spectrum_under_two_names(folder):
    twice = CONFIG.replace("[spectrum]", '[[spectrum]]\nname = "a"\nfile = "spectrum.txt"\nfwhm_kms = 6\n[[spectrum]]')
    with pytest.raises(InputError, match="hold the same pixels"):
        load_model(written(folder / "case.toml", twice))

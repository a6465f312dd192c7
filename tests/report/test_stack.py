import json
import sys

import numpy as np
import pytest

import hpcvp
from hpcvp.api.absorbers import checked_likelihood
from hpcvp.cli.app import execute
from hpcvp.results.absorber_data import for_plots
from hpcvp.results.report.panels import MOST_VELOCITY_PANELS, sheets_of
from hpcvp.results.report.stack import stack_figure


@pytest.fixture(scope="module")
def data(report_model):
    likelihood = checked_likelihood(report_model)
    return for_plots(likelihood, likelihood.start)


def labels(sheet):
    return [panel.label for panel in sheet.panels]


def test_each_absorber_has_its_own_stack_and_a_doublet_is_parted(data):
    main, far = sheets_of(data)
    assert (main.redshift, labels(main)) == (1.15, ["FeII 2382", "FeII 2600", "MgII 2796"])
    assert (far.redshift, labels(far)) == (2.0, ["CIV 1548", "CIV 1550"])


def test_every_pixel_is_drawn_once(data):
    drawn = np.concatenate([panel.wavelength_a for sheet in sheets_of(data) for panel in sheet.panels])
    assert np.array_equal(np.sort(drawn), np.sort(np.concatenate([r["wavelength_a"] for r in data["regions"]])))


def test_ticks_are_at_the_written_velocities_and_a_forest_line_is_set_apart(data):
    sheet = sheets_of(data)[0]
    panel = sheet.panels[0]
    own = {line.cloud: sheet.place(panel, line.observed_a) for line in panel.lines if panel.is_own(line)}
    assert own == pytest.approx({1: -15, 2: 5}, abs=1e-3)
    assert [line.observed_a for line in panel.lines if not panel.is_own(line)] == pytest.approx([5123.4])


def test_a_region_of_forest_alone_is_drawn_against_wavelength(data):
    components = data["components"] | {"ion": ["??" if ion == "CIV" else ion for ion in data["components"]["ion"]]}
    last = sheets_of(data | {"components": components})[-1]
    assert last.redshift is None
    assert stack_figure(last).axes[0].get_xlim() == pytest.approx((4643.5, 4653.5), abs=0.05)


def test_many_regions_fill_several_figures_and_name_their_spectra(data):
    regions = [region | {"spectrum": f"night{n}"} for n in range(13) for region in data["regions"]]
    sheets = sheets_of(data | {"regions": regions})
    assert max(len(sheet.panels) for sheet in sheets) <= MOST_VELOCITY_PANELS
    assert len({label for sheet in sheets for label in labels(sheet)}) == 13 * 5


def check(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["hpcvp", "check", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        execute()
    return stop.value.code


@pytest.mark.parametrize(
    ("words", "name", "start"),
    [("MODEL --plot", "sample_stack.png", b"\x89PNG"), ("--plot a.svg MODEL", "a.svg", b"<?xml")],
)
def test_check_draws_before_sampling(report_model, tmp_path, monkeypatch, capsys, words, name, start):
    monkeypatch.chdir(tmp_path)
    assert check(monkeypatch, *(report_model if word == "MODEL" else word for word in words.split()), "--json") == 0
    assert json.loads(capsys.readouterr().out)["plots"] == [name, name.replace(".", "_2.")]
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_file_without_the_flag_is_refused(report_model, monkeypatch, capsys):
    assert check(monkeypatch, report_model, "a.png") == 2
    assert "put --plot before it" in capsys.readouterr().err


def test_a_plot_never_overwrites_the_model(report_model):
    with pytest.raises(hpcvp.InputError, match=r"End the name in \.pdf"):
        hpcvp.plot(report_model, report_model)

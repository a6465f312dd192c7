"""What is made of a marginalised result. One short run, the only row of a blinded catalogue, serves every test."""

import csv
import html
import io
import json
import shutil
import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pytest

import hpcvp
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.catalogue.page import catalogue_page
from hpcvp.cli.progress import status_line
from hpcvp.results.blinding import blinded
from hpcvp.results.hdf5 import write_result
from hpcvp.results.report import quantities
from hpcvp.results.report.assumptions_table import MEANINGS
from hpcvp.results.report.chain_figures import rank_shares
from hpcvp.results.report.depth_figure import depth_figure
from hpcvp.results.report.depth_profiles import depth_profiles
from hpcvp.results.report.marginal_sections import total_columns
from hpcvp.results.report.run_page import run_page
from hpcvp.results.text import as_text, with_error

RUN = "runs/sample"
OFFSET_PPM = 431.0
NAME = '<img src=x id="planted">'
REPORT = "import sys, hpcvp; hpcvp.report(sys.argv[1]); print(sorted({'numba', 'mpi4py'} & set(sys.modules)))"


@pytest.fixture(scope="module")
def sealed(report_model):
    table = report_model.with_name("table.csv")
    table.write_text(f"name,model\nsample,{report_model.name}\n")
    (row,) = hpcvp.run_catalogue(table, table.with_name("sealed"), blind=True, max_time=2)
    assert row["marginalised"], row["reason"]
    return table.with_name("sealed")


@pytest.fixture(scope="module")
def opened(sealed):
    folder = shutil.copytree(sealed, sealed.with_name("opened"))
    hpcvp.unblind(folder)
    return folder


@pytest.fixture(scope="module")
def marginalised(opened):
    return hpcvp.load_result(opened / RUN)


@pytest.fixture(scope="module")
def sections(marginalised):
    return {section.title: section for section in run_page(marginalised).sections}


def test_the_summary_says_which_question_it_answers(marginalised):
    text = as_text(marginalised.summary, every_parameter=True)
    assert "(marginalised)" in text.splitlines()[0]
    assert "χ² of the written model" in text and "at the best;" not in text
    older = {key: value for key, value in marginalised.summary.items() if key != "marginalised"}
    assert "(as written)" in as_text(older).splitlines()[0]


def test_progress_does_not_call_the_likelihood_chi2(sealed):
    status = hpcvp.status(sealed / RUN)
    assert "-2 ln L" in status_line(status) and "χ²" not in status_line(status)
    del status["misfit_name"]
    assert "χ²" in status_line(status)


def test_no_model_and_no_true_value_is_outside_the_seal(sealed, marginalised):
    files = [path for path in sealed.rglob("*") if path.is_file() and ".sealed" not in path.parts]
    assert not [path for path in files if path.suffix in (".toml", ".13")]
    assert (sealed / RUN / ".sealed/representative.toml").exists()
    hidden = hpcvp.load_result(sealed / RUN)
    shown = "".join(path.read_text("utf-8") for path in files if path.suffix != ".h5") + json.dumps(hidden.summary)
    true = marginalised.summary["parameters"]["dalpha_ppm"]
    assert not [key for key in ("mean", "median", "q16", "optimiser") if repr(true[key])[:9] in shown]
    assert abs(hidden.draws["dalpha_ppm"] - marginalised.draws["dalpha_ppm"]).min() >= 5
    assert np.isnan(hidden.priors["lower"][hidden.priors["names"].index("dalpha_ppm")])


def test_a_constant_with_no_optimisers_value_can_be_blinded(marginalised):
    true = marginalised.summary["parameters"]["dalpha_ppm"] | {"optimiser": None, "best_fit": None}
    result = replace(marginalised, summary=marginalised.summary | {"parameters": {"dalpha_ppm": true}})
    row = blinded(result, OFFSET_PPM).summary["parameters"]["dalpha_ppm"]
    assert (row["mean"], row["optimiser"]) == (true["mean"] + OFFSET_PPM, None)


def test_unblinding_gives_a_representative_model_that_can_be_drawn(opened, tmp_path):
    assert all(path.stat().st_size for path in hpcvp.plot(opened / RUN / "representative.toml", tmp_path / "stack.svg"))


def test_the_catalogue_takes_the_posteriors_own_error(opened, marginalised):
    (row,) = hpcvp.read_catalogue(opened)
    parameters = marginalised.summary["parameters"]
    constant = parameters["dalpha_ppm"]
    assert row["error_ppm"] == constant["sd"] == constant["sd_scaled"]
    assert (row["poor_fit"], row["start_is_best_minimum"]) == (None, None)
    assert row["detected_clouds"] == np.median(marginalised.derived["detected_clouds"])
    assert row["noise_scale"] == parameters["noise_scale"]["mean"]
    combined = hpcvp.combine(opened, include_unconverged=True)
    assert (combined["mean_ppm"], combined["error_ppm"]) == pytest.approx((constant["mean"], constant["sd"]))


def test_a_catalogues_page_tells_the_two_kinds_of_row_apart(opened):
    row = hpcvp.read_catalogue(opened)[0] | {"status": "converged"}
    page = catalogue_page("survey", [row, row | {"name": "other", "marginalised": False}])
    assert "The mean mixes 1 marginalised and 1 as-written results." in page.findings
    assert [cells[-2] for cells in page.sections[-1].parts[0].rows] == ["marginalised", "as written"]
    assert not any("mixes" in finding for finding in catalogue_page("survey", [row]).findings)


def test_each_absorbers_depth_is_drawn_from_its_own_zero_of_velocity(marginalised):
    near, far = depth_profiles(marginalised.data)
    assert (near.zero_z, near.constant, far.constant) == (1.15, "dalpha_ppm", None)
    assert far.zero_z == pytest.approx(2.0, abs=1e-4)
    for profile, transition, peak_kms in ((near, "FeII 2382", 5), (far, "CIV 1548", 0)):
        median = profile.tau_quantiles[2, profile.transitions.index(transition)]
        assert profile.velocities_kms[median.argmax()] == pytest.approx(peak_kms, abs=3)
    assert [len(depth_figure(*arguments).axes) for arguments in ((near, "Δα/α"), (far, None))] == [3, 1]


def test_velocities_at_which_an_ion_is_not_fitted_are_marked(marginalised):
    regions = marginalised.data["regions"]
    cut = [region | {"good": region["wavelength_a"] < region["wavelength_a"].mean()} for region in regions]
    whole, blue_half = (depth_profiles(marginalised.data | {"regions": given})[0] for given in (regions, cut))
    core = np.abs(whole.velocities_kms) < 30
    assert whole.is_fitted[:, core].all()
    assert blue_half.is_fitted[:, core & (whole.velocities_kms < -5)].all()
    assert not blue_half.is_fitted[:, whole.velocities_kms > 5].any()
    result = replace(marginalised, data=marginalised.data | {"regions": cut})
    for given, is_flagged in ((marginalised, False), (result, True)):
        (flags,) = [row[-1] for row in total_columns(given).parts[0].rows if row[0] == "FeII"]
        assert ("partly unseen" in flags) == is_flagged


def test_one_draw_is_never_given_errors_or_called_fixed(sections):
    section = sections["One representative draw"]
    (table,) = section.parts
    assert not any("±" in cell or "+" in cell for row in table.rows for cell in row)
    for caption in (table.caption, section.downloads["components.tex"], sections["Velocity stack"].parts[0].caption):
        assert "one representative draw" in caption and "fixed" not in caption
    header, first, *_ = csv.reader(io.StringIO(section.downloads["components.csv"]))
    assert header[3:7] == ["z_draw", "v_kms_draw", "b_kms_draw", "log_n_draw"] and len(first) == len(header)


def test_the_tables_hold_the_totals_and_every_assumption(sections, marginalised):
    total = marginalised.summary["derived"]["total_log_n_FeII"]
    assert ["FeII", with_error(total["mean"], total["sd"])] in [r[:2] for r in sections["Total columns"].parts[0].rows]
    assert (
        {row[0] for row in sections["Priors"].parts[1].rows} == {f.name for f in fields(Assumptions)} == set(MEANINGS)
    )


def test_the_traces_are_of_the_constant_the_likelihood_and_the_count(marginalised):
    counts = np.random.default_rng(0).poisson(3, marginalised.log_likelihood.shape)
    traced = quantities.traced(replace(marginalised, derived=marginalised.derived | {"detected_clouds": counts}))
    assert [quantity.name for quantity in traced[:3]] == ["dalpha_ppm", "−2 ln L", "detected_clouds"]
    assert np.array_equal(traced[1].draws, -2 * marginalised.log_likelihood)


def test_chains_that_agree_on_a_count_share_its_ranks_evenly():
    counts = np.tile([3, 3, 3, 4], (2, 100))
    assert rank_shares(counts) == pytest.approx(1)
    assert rank_shares(counts + np.array([[0], [2]]))[0, -1] == 0


def test_the_page_needs_no_compiler_and_shows_only_the_shifted_value(marginalised, tmp_path):
    result = replace(marginalised, summary=marginalised.summary | {"name": NAME})
    write_result(tmp_path / "posterior.h5", blinded(result, OFFSET_PPM))
    done = subprocess.run([sys.executable, "-c", REPORT, tmp_path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
    text = (tmp_path / "report.html").read_text("utf-8")
    row = marginalised.summary["parameters"]["dalpha_ppm"]
    assert f"{with_error(row['mean'] + OFFSET_PPM, row['sd'])} ppm (blinded)" in text
    assert f">{with_error(row['mean'], row['sd'])}" not in text
    assert NAME not in text and NAME in html.unescape(text)
    assert {"optical_depth", "optical_depth_2", "clouds"} <= {path.stem for path in tmp_path.glob("report/*.pdf")}

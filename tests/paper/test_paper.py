import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import hpcvp
from hpcvp.cli.app import app
from hpcvp.files import configs_folder
from hpcvp.paper_cases.findings import PUBLISHED, joint_shape, red_pair


def config(key):
    return configs_folder() / f"paper_{key}.toml"


@pytest.mark.parametrize(("key", "free"), [("lbqs2206", 5), ("lbqs0013", 19), ("q0551", 16)])
def test_each_simulation_has_about_the_papers_error(key, free):
    fit = hpcvp.fit(config(key))
    assert fit["simulated"] and fit["free_parameters"] == free
    assert fit["dalpha_error_ppm"] == pytest.approx(PUBLISHED[key].optimiser[1], rel=0.1)


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    results = {}
    for method in ("mtm", "auto"):
        folder = tmp_path_factory.mktemp(method)
        assert hpcvp.run(config("lbqs2206"), folder, method=method, as_written=True, target_ess=2000, max_time=200)[
            "converged"
        ]
        results[method] = hpcvp.load_result(folder)
    return results


def test_the_single_component_is_jointly_gaussian_and_the_methods_agree(single):
    assert joint_shape(single["mtm"])["is_gaussian"]
    first, second = (result.summary["parameters"]["dalpha_ppm"] for result in single.values())
    assert abs(first["mean"] - second["mean"]) < 4 * np.hypot(first["mcse"], second["mcse"])


def test_gaussian_marginals_alone_do_not_pass_as_jointly_gaussian(single):
    draws = dict(single["mtm"].draws)
    standard = (draws["dalpha_ppm"] - draws["dalpha_ppm"].mean()) / draws["dalpha_ppm"].std()
    draws["b_kms_1"] = standard * np.random.default_rng(0).choice([-1, 1], standard.shape)
    assert not joint_shape(replace(single["mtm"], draws=draws))["is_gaussian"]


@pytest.fixture(scope="module")
def cut_short(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    return folder, CliRunner().invoke(
        app, ["paper", "--out", str(folder), "--max-time", "0.01"], catch_exceptions=False
    )


def test_the_command_prints_the_table_and_marks_runs_that_were_cut_short(cut_short):
    folder, result = cut_short
    assert result.exit_code == 3
    assert "SIMULATED" in result.stdout and "NOT CONVERGED" in result.stdout
    assert "-7.4 ±  5.9" in result.stdout  # the paper's own weighted mean
    found = json.loads((folder / "paper.json").read_text("utf-8"))
    values, errors = np.array([row["mcmc"] for row in found["absorbers"]]).T
    expected = np.average(values, weights=errors**-2), np.sum(errors**-2) ** -0.5
    assert found["weighted_mean"]["mcmc"] == pytest.approx(expected)
    assert (folder / "histograms.png").read_bytes().startswith(b"\x89PNG")


def test_swapped_labels_do_not_pass_as_a_shape(cut_short):
    result, rng = hpcvp.load_result(cut_short[0] / "q0551"), np.random.default_rng(0)
    draws, swapped = dict(result.draws), rng.random((4, 2000)) < 0.5
    for stem in ("z_red", "b_kms_red", "log_n_FeII_red"):
        first, second = rng.normal([[[0]], [[20]]], 1, (2, *swapped.shape))
        draws[f"{stem}1"], draws[f"{stem}2"] = np.where(swapped, second, first), np.where(swapped, first, second)
    shapes = red_pair(replace(result, draws=draws))["shapes"]
    assert all(shape["is_gaussian"] for name, shape in shapes.items() if name != "dalpha_ppm")

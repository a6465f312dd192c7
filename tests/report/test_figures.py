from dataclasses import replace

import numpy as np
import pytest

from hpcvp import InputError
from hpcvp.results.report import quantities, style
from hpcvp.results.report.chain_figures import rank_shares
from hpcvp.results.report.corner_figure import contour_levels, corner_figure
from hpcvp.results.report.posterior_figure import marginals_figure
from hpcvp.results.text import symbol_of


def test_the_curve_is_the_optimisers_gaussian(result):
    row = result.summary["parameters"]["dalpha_ppm"]
    x, y = marginals_figure(quantities.headline(result, 1)).axes[0].lines[0].get_data()
    assert x[y.argmax()] == pytest.approx(row["optimiser"])
    assert y.max() == pytest.approx(1 / (row["optimiser_error"] * np.sqrt(2 * np.pi)))


def test_ranks_show_a_chain_that_keeps_apart():
    draws = np.random.default_rng(0).normal(size=(4, 4000))
    assert np.abs(rank_shares(draws) - 1).max() < 0.25
    draws[2] += 100
    assert rank_shares(draws)[2] == pytest.approx([0] * 12 + [4] * 4)


def test_contours_hold_their_shares_of_the_draws():
    at_draws = np.random.default_rng(0).uniform(size=1000)
    outer, inner, _ = contour_levels(at_draws, at_draws)
    assert [np.mean(at_draws > level) for level in (outer, inner)] == pytest.approx([0.95, 0.68])


def test_the_corner_is_the_constant_and_its_closest_relatives_unless_named(result):
    draws = dict(result.draws) | {"b_kms_red": -result.draws["dalpha_ppm"]}
    assert [q.name for q in quantities.for_corner(replace(result, draws=draws), None)][:2] == [
        "dalpha_ppm",
        "b_kms_red",
    ]
    assert [q.name for q in quantities.for_corner(result, ["z_red", "chi2"])] == ["z_red", "chi2"]


@pytest.mark.parametrize(
    ("names", "message"), [(["z_rad", "z_red"], "Did you mean z_red"), (["z_red"], "from 2 to 12")]
)
def test_a_bad_choice_of_corner_is_refused(result, names, message):
    with pytest.raises(InputError, match=message):
        quantities.for_corner(result, names)


def test_chains_that_never_moved_and_names_like_mathtext_are_drawn_and_stamped(result):
    constant = quantities.headline(result, 1)[0]
    stuck = replace(constant, label=r"$\oops{$", draws=np.ones_like(constant.draws))
    with style.styled():
        (svg,) = style.rendered(corner_figure([stuck, stuck]), ["svg"], ["BLINDED"])
    assert rb"$\oops{$" in svg
    assert b"BLINDED" in svg


def test_each_label_of_a_constant_has_its_own_symbol():
    assert symbol_of("dalpha_ppm_b", {"kind": "dalpha_ppm"}) == "Δα/α [b]"
    assert symbol_of("dmu_ppm", {"kind": "dmu_ppm"}) == "Δμ/μ"
    assert symbol_of("dalpha_ppm", {}) == "dalpha_ppm"  # a density's own name

"""Weighted means and dipoles, against published and planted values."""

import numpy as np
import pytest
from typer.testing import CliRunner

import hpcvp
from hpcvp.cli.app import app

KING = ["--unit", "1e-5", "--where", "outlier=0", "--by", "source"]
KING += ["--add-scatter", "sig_rand_flag=2:1.743", "--add-scatter", "sig_rand_flag=3:0.905"]


@pytest.fixture
def combine(tmp_path):
    def of(text, **options):
        (tmp_path / "table.csv").write_text(text)
        return hpcvp.combine(tmp_path / "table.csv", **options)

    return of


@pytest.mark.parametrize(
    "text",
    [
        "dalpha_ppm,error_ppm\n-5.1,10.7\n-8.6,9.4\n-8.0,10.8\n",
        "dalpha (1e-5);error (1e-5)\n-0,51;1,07\n-0,86;0,94\n-0,80;1,08\n",
    ],
)
def test_the_three_values_of_the_paper(combine, text):
    result = combine(text)
    assert (round(result["mean_ppm"], 1), round(result["error_ppm"], 1), result["dipole"]) == (-7.4, 5.9, None)


def test_king_2012(reference_data):
    table = reference_data / "catalogues/king_2012_vlt_keck.dat"
    printed = CliRunner().invoke(app, ["combine", str(table), *KING]).output
    for part in ("Keck: mean = -5.71 ± 1.14 ppm; 140 ", "VLT: mean = 2.08 ± 1.25 ppm; 153 ", "Left out: 2 "):
        assert part in printed
    for part in ("Dipole: 9.69 ±", "RA 17.36 ±", "Dec -60.8 ±", "monopole -1.77 ±"):
        assert part in printed


def test_rows_that_did_not_converge_are_left_out_and_counted(combine):
    text = "status,dalpha_ppm,error_ppm\nconverged,1,1\nnot converged,5,1\nfailed,,\npending,,\n"
    assert combine(text)["mean_ppm"] == 1
    assert combine(text)["left_out"] == {"not converged": 1, "failed": 1, "pending": 1}
    result = combine(text, include_unconverged=True)
    assert result["mean_ppm"] == pytest.approx(3) and "NOT CONVERGED" in result["notes"][0]


def test_a_quoted_name_is_no_comment_and_a_row_that_is_one_is_counted(combine):
    rows = ['"#1",100,1', '"!x",20,1', "B,0,1", "#C,50,1", "# refitted, twice", '"# a remark, as saved",,', "D,0,1"]
    result = combine("\n".join(["name,dalpha_ppm,error_ppm", *rows]))
    assert (result["count"], result["mean_ppm"]) == (4, pytest.approx(30))
    assert result["notes"][-1].startswith("1 row(s)") and "(line 5)" in result["notes"][-1]
    assert combine('name dalpha_ppm error_ppm\n"Q #1" 6 1 # a remark\n"#2" 0 1\n')["mean_ppm"] == pytest.approx(3)


@pytest.mark.parametrize(("first", "second"), [("VLT", "vlt"), ("1", "1.0")])
def test_by_and_where_agree_on_which_cells_are_the_same(combine, first, second):
    text = f"dalpha_ppm,error_ppm,source\n1,1,{first}\n3,1,{second}\n0,1,7\n"
    subsets = combine(text, by="source")["subsets"]
    assert set(subsets) == {first, "7"}
    assert subsets[first]["mean_ppm"] == combine(text, where=[f"source={second}"])["mean_ppm"] == pytest.approx(2)


def test_the_fitted_scatter_brings_chi2_to_the_degrees_of_freedom(combine):
    text = "dalpha_ppm,error_ppm\n-5,3\n0,3\n5,3\n"
    result = combine(text, fit_scatter=True)
    assert (result["extra_scatter_ppm"], result["error_ppm"], result["chi2"]) == pytest.approx((4, 5 / 3**0.5, 50 / 9))
    assert combine(text.replace(",3", ",6"), fit_scatter=True)["extra_scatter_ppm"] == 0
    assert "--fit-scatter" in combine(text.replace(",3", ",1"))["notes"][0]


def test_a_planted_dipole_is_found_and_hours_are_not_taken_for_degrees(combine):
    rng = np.random.default_rng(1)
    ra, dec = rng.uniform(0, 2 * np.pi, 30), np.arcsin(rng.uniform(-1, 1, 30))
    values = -2 + 10 * (np.sin(dec) * np.sin(-1) + np.cos(dec) * np.cos(-1) * np.cos(ra - 4))
    rows = "".join(f"{v},1,{np.degrees(a) / 15},{np.degrees(d)}\n" for v, a, d in zip(values, ra, dec, strict=True))
    fit = combine("dalpha_ppm,error_ppm,ra (h),dec\n" + rows)["dipole"]
    found = [fit[key] for key in ("monopole_ppm", "amplitude_ppm", "ra_deg", "dec_deg")]
    assert found == pytest.approx([-2, 10, np.degrees(4), np.degrees(-1)])
    for heading in ("ra", "RA (J2000)"):
        unlabelled = combine(f"dalpha_ppm,error_ppm,{heading},dec\n" + rows)
        assert unlabelled["dipole"] is None and "ra (h)" in unlabelled["notes"][-1]


def test_published_errors_that_a_catalogue_carries_are_not_its_weights(combine):
    assert combine("dalpha_ppm,error_ppm,dalpha_error_ppm,dalpha_err\n1,2,7,9\n")["error_ppm"] == 2


def test_each_constant_is_weighted_by_its_own_errors(combine):
    text = "dalpha,error,dmu,dmu_error\n1,2,3,4\n"
    assert [combine(text, value=value, unit="ppm")["error_ppm"] for value in ("dalpha", "dmu")] == [2, 4]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("dalpha,error\n1,2\n", {}, "states no unit"),
        ("dalpha_ppm,error_ppm\n1,2\n", {"unit": "1e-5"}, "both ppm and 1e-5"),
        ("dalpha_ppm,error_ppm,dmu_ppm\n1,2,3\n", {"value": "dmu_ppm"}, "no dmu_error_ppm"),
        ("dalpha_ppm,error_ppm,ra_deg,dec\n1,2,12:30:00,5\n", {}, "line 2: .* hours or degrees"),
        ("dalpha_ppm,error_ppm\n1,2\n1,0\n", {}, "line 3: the error is 0"),
        ("dalpha_ppm,error_ppm\n1,2\n1,2\nnan,1\n", {}, "line 4"),
        ("dalpha_ppm,error_ppm\n1,2\n", {"where": ["z>1"]}, "needs a column 'z'"),
        ("dalpha_ppm,error_ppm\n1,2\n", {"where": ["z"]}, "not a condition"),
        ("dalpha_ppm,error_ppm,f\n1,2,3\n", {"add_scatter": ["f=2:1"]}, "applies to no row"),
        ("dalpha_ppm,error_ppm,blinded\n1,2,true\n1,2,false\n", {}, "mixes blinded"),
    ],
)
def test_what_is_unclear_is_refused(combine, text, options, message):
    with pytest.raises(hpcvp.InputError, match=message):
        combine(text, **options)

import pytest

import hpcvp
from hpcvp.catalogue import ledger
from hpcvp.catalogue.page import catalogue_page
from hpcvp.catalogue.table import COLUMNS
from hpcvp.files import write_json


def row(status, value, error, **cells):
    measured = {"constant": "dalpha_ppm", "dalpha_ppm": value, "error_ppm": error, "redshift": 1.0, "blinded": False}
    return dict.fromkeys(COLUMNS) | {"name": "q", "status": status} | measured | cells


def test_the_mean_holds_converged_rows_of_one_constant_only():
    rows = [row("converged", 0.0, 1.0), row("converged", 5.0, 2.0), row("not converged", 90.0, 0.1)]
    page = catalogue_page("c", [*rows, row("converged", None, 4.0, constant="dmu_ppm", dmu_ppm=7.0, dmu_error_ppm=4.0)])
    assert [(h.symbol, h.value) for h in page.headlines] == [("Δα/α", "1.00 ± 0.89 ppm"), ("Δμ/μ", "7.0 ± 4.0 ppm")]
    assert (page.is_sound, page.marks) == (False, ["INCOMPLETE: 3 OF 4 CONVERGED"])


def test_an_absorber_that_measures_both_constants_enters_both_means():
    page = catalogue_page("c", [row("converged", 1.0, 2.0, dmu_ppm=7.0, dmu_error_ppm=4.0)])
    assert [h.value for h in page.headlines] == ["1.00 ± 2.00 ppm", "7.0 ± 4.0 ppm"]


def test_with_nothing_converged_there_is_no_mean():
    assert catalogue_page("c", [row("not converged", 1.0, 1.0)]).headlines == []


def test_blinded_and_unblinded_rows_are_not_mixed():
    with pytest.raises(hpcvp.InputError, match="mixes blinded"):
        catalogue_page("c", [row("converged", 0.0, 1.0), row("converged", 30.0, 1.0, blinded=True)])


def test_a_catalogues_folder_gets_its_figures_and_its_failures(result, tmp_path):
    good = ledger.Item(r"$\oops$", "runs/good", None, None, {})
    ledger.write_items(tmp_path, [good, ledger.Item("<b>bad", "runs/bad", None, None, {}, error="no such file")])
    (tmp_path / good.folder).mkdir(parents=True)
    write_json(tmp_path / good.folder / "summary.json", result.summary | {"converged": True})
    ledger.write_outcome(tmp_path, good, ledger.Outcome(ledger.CONVERGED))
    text = hpcvp.report(tmp_path).read_text("utf-8")
    assert "1 of 2 absorbers converged" in text
    assert "<td>&lt;b&gt;bad</td><td>failed</td><td>no such file</td>" in text
    assert {path.stem for path in (tmp_path / "report").glob("*.pdf")} == {"dalpha_redshift", "dalpha_optimiser"}

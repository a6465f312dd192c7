import csv
import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import hpcvp
from hpcvp.results.report.components import component_rows, component_table
from hpcvp.results.report.exports import as_csv, as_latex, latex_text


def row_of(result, cloud, ion):
    return next(row for row in component_rows(result) if (row.name, row.ion) == (cloud, ion))


def test_values_are_each_ions_own_after_ties(result, report_model):
    model, rows = hpcvp.load_model(report_model), {(r.name, r.ion): r for r in component_rows(result)}
    draws = zip(*(values.ravel() for values in result.draws.values()), strict=True)
    models = [model.with_values(dict(zip(result.draws, draw, strict=True))) for draw in draws]
    for component in model.components:
        for key in ("b_kms", "log_n"):
            expected = np.quantile([getattr(m, key)(component) for m in models], (0.158655, 0.5, 0.841345))
            found = rows[component.z, component.ion].values[key]
            assert (found.q16, found.median, found.q84) == pytest.approx(expected, abs=1e-6)
    iron, magnesium = (rows["z_blue", ion].values["b_kms"].median for ion in ("FeII", "MgII"))
    assert iron / magnesium == pytest.approx((24.305 / 55.845) ** 0.5, rel=1e-3)


def test_a_fixed_value_has_no_interval_and_a_forest_line_no_velocity(result):
    cells = {row[2]: row for row in component_table(component_rows(result)).rows}
    assert cells["CIV"][5] == "9.00"
    assert cells["??"][4] == ""


def test_a_flag_reaches_every_row_that_depends_on_the_parameter(altered):
    result = altered(unmixed=["log_n_MgII_blue"], unneeded_components={"z_far": 0.5}, prior_limited={})
    assert row_of(result, "z_red", "MgII").flags == ["not mixed"]  # its column is a total less the blue one
    assert row_of(result, "z_red", "FeII").flags == []
    assert row_of(result, "z_far", "CIV").flags == ["not required"]
    latex = as_latex(component_rows(result), "x", [])
    assert (latex.count(r"& a \\"), latex.count(r"& b \\"), latex.count("do not quote it")) == (2, 1, 1)


def test_the_csv_has_full_numbers_the_runs_marks_and_no_formula(result):
    row = replace(row_of(result, "z_blue", "MgII"), ion="=1+1")
    (read,) = csv.DictReader(io.StringIO(as_csv([row], ["BLINDED"])))
    assert (read["ion"], read["run"]) == ("'=1+1", "BLINDED")
    assert float(read["z_median"]) == pytest.approx(result.summary["parameters"]["z_blue"]["median"], abs=1e-12)
    assert float(read["v_kms_median"]) == pytest.approx(-15, abs=0.5)


def test_names_stay_text_in_latex(result):
    assert latex_text("a_b & 5% $x^2$\n\n\\input{é}α") == (
        r"a\_b \& 5\% \$x\textasciicircum{}2\$ \textbackslash{}input\{é\}[U+03B1]"
    )
    assert latex_text("Dąbrowa Łódź e\u0301 þ«\x80ǎ") == "Dabrowa Łódź é [U+00FE][U+00AB][U+0080]a"
    latex = as_latex(component_rows(result), "}{", ["BLINDED"])
    assert r"\textbf{BLINDED.} Components of \}\{." in latex
    assert latex.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex: apt-get install texlive-latex-base")
def test_the_latex_compiles_with_any_name_and_fits_an_articles_page(result, tmp_path):
    name = " ".join(map(chr, range(1, 0x250)))
    (tmp_path / "components.tex").write_text(as_latex(component_rows(result), name, ["BLINDED"]), "utf-8")
    main = r"\documentclass{article}\usepackage{longtable}\begin{document}\input{components}\end{document}"
    (tmp_path / "main.tex").write_text(main)
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "main.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "in alignment" not in done.stdout, done.stdout

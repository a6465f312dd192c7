import html
import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import hpcvp
from hpcvp.results.blinding import blinded
from hpcvp.results.hdf5 import write_result
from hpcvp.results.report import page, style
from hpcvp.results.report.run_page import run_page
from hpcvp.results.text import with_error

NAME = '<img src=x id="planted"> & $\\frac{$ {{ 7 * 7 }}'
OFFSET_PPM = 431.0
COMMAND = """
import sys
from hpcvp.__main__ import main
try:
    main()
finally:
    print(sorted({"numba", "mpi4py", "matplotlib.pyplot"} & set(sys.modules)))
"""
# The report allows no script of its own, so a second page looks at it through a frame.
PROBE = """<iframe src="report.html" width="420" height="900" onload="
const d = this.contentDocument, top = name => d.querySelector(name).getBoundingClientRect().top;
document.querySelector('pre').textContent = JSON.stringify({
  widths: [...d.images].map(image => image.naturalWidth), name: d.querySelector('h1').textContent,
  planted: d.querySelectorAll('#planted, script').length, marks: d.querySelector('#marks').innerText,
  tops: ['#verdict', '.value', 'img'].map(top), spill: d.documentElement.scrollWidth - d.documentElement.clientWidth,
  tag: d.querySelector('.value span').innerText})"></iframe><pre></pre>"""


@pytest.fixture(scope="module")
def written(altered, tmp_path_factory):
    """The folder of an unconverged, blinded run with an awkward name, and what the command printed."""
    folder = tmp_path_factory.mktemp("page")
    result = altered(name=NAME, converged=False, reasons=["The time ran out."])
    write_result(folder / "posterior.h5", blinded(result, OFFSET_PPM))
    command = [sys.executable, "-c", COMMAND, "report", folder, "--corner", "dalpha_ppm,z_red"]
    return folder, subprocess.run(command, capture_output=True, text=True, check=True)


def test_the_command_needs_only_the_posterior_file_and_no_compiler_or_mpi(written):
    folder, process = written
    assert (process.stdout, process.stderr) == (f"Wrote {folder / 'report.html'}\n[]\n", "")


def test_the_page_is_self_contained_and_its_links_lead_to_every_file(written):
    folder, text = written[0], (written[0] / "report.html").read_text("utf-8")
    figures = ("stack", "stack_2", "posterior", "traces", "autocorrelation", "stages", "corner")
    names = {f"{name}.{form}" for name in figures for form in ("pdf", "png")} | {"components.csv", "components.tex"}
    assert set(re.findall(r'href="([^#"]+)"', text)) == {f"report/{name}" for name in names}
    assert {path.name for path in (folder / "report").glob("[!.]*")} == names
    assert set(re.findall(r' src="(\w+)', text)) == {"data"}


def test_a_blinded_page_shows_only_the_shifted_value(written, result):
    text, row = (written[0] / "report.html").read_text("utf-8"), result.summary["parameters"]["dalpha_ppm"]
    assert f"{with_error(row['mean'] + OFFSET_PPM, row['sd'])} ppm (blinded)" in text
    assert not re.search(rf"[> ]{with_error(row['mean'], row['sd'])}", text)
    assert text.count(">withheld<") == 2
    for name in ("components.csv", "components.tex"):
        assert "NOT CONVERGED" in (written[0] / "report" / name).read_text("utf-8")


def test_in_a_narrow_browser_the_verdict_comes_first_and_names_stay_text(written, chromium, tmp_path):
    (probe := written[0] / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom" + (" no-sandbox" if os.geteuid() == 0 else "")
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
    seen = json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", dom)[1]))
    assert len(seen["widths"]) == 7
    assert min(seen["widths"]) > 500
    assert (seen["name"], seen["planted"], seen["spill"], seen["tag"]) == (NAME, 0, 0, "do not quote")
    assert seen["tops"] == sorted(seen["tops"])
    assert all(mark in seen["marks"] for mark in ("NOT CONVERGED", "BLINDED", "SIMULATED"))


def test_a_sound_run_of_real_data_has_no_marks(altered):
    sound = run_page(altered(converged=True, reasons=[], simulated=False))
    assert (sound.verdict, sound.marks, sound.headlines[0].symbol) == ("Converged", [], "Δα/α")


def test_any_density_gets_the_generic_sections(tmp_path):
    hpcvp.sample(lambda x: -0.5 * x[0] ** 2, {"x": (-5, 5)}, tmp_path, chains=2, target_ess=100, max_time=1)
    titles = [section.title for section in run_page(hpcvp.load_result(tmp_path)).sections]
    assert titles == [
        "Posterior",
        "Traces and ranks",
        "Autocorrelation",
        "Stages",
        "Moves",
        "Parameters",
        "Priors",
        "Provenance",
    ]


def test_every_figure_is_stamped_and_no_file_outlives_its_report(result, tmp_path):
    figure = style.new_figure(1, 1)
    figure.subplots()
    sections = [page.Section("One", [page.Plot("old", lambda: figure, "")])]
    page.write_page(tmp_path, replace(run_page(result), sections=sections, marks=["BLINDED"]))
    assert [text.get_text() for text in figure.texts] == ["BLINDED"]
    (tmp_path / "report" / "mine.pdf").touch()
    page.write_page(tmp_path, replace(run_page(result), sections=[]))
    assert [path.name for path in (tmp_path / "report").glob("*.p*")] == ["mine.pdf"]


def test_a_folder_with_no_result_is_refused(tmp_path):
    with pytest.raises(hpcvp.InputError, match="finished run"):
        hpcvp.report(tmp_path)
    assert not list(tmp_path.iterdir())

"""Catalogues: failures, reruns, kills, hostile names and blinding."""

import csv
import json
import os
import shutil
import signal

import numpy as np
import pytest
from ensemble.launching import HPCVP, draws, started, wait_for, write_catalogue, write_model
from typer.testing import CliRunner

import hpcvp
from hpcvp.catalogue import ledger
from hpcvp.catalogue.entries import read_entries
from hpcvp.catalogue.page import catalogue_page
from hpcvp.catalogue.worker import queue_of
from hpcvp.cli.app import app
from hpcvp.results.folder import PAGE_MARK
from hpcvp.results.lock import locked

NAMES = ["=1+1", '../../it\'s "$(touch pwned)"']
MOLECULES = """\
redshift = 2.6
transitions = ["H2J0 1049", "H2J0 1108"]
velocity_kms = [-15, 15]
[spectrum]
fwhm_kms = 6.0
[simulation]
snr = 100
[[component]]
v_kms = 0
b_kms = 4.0
log_n = { H2J0 = 14.2 }
"""


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def run(folder, **options):
    """The rows, and the names that were worked on, in order."""
    done = []
    options = {"method": "mtm", "announce": lambda name, *_: done.append(name)} | options
    return hpcvp.run_catalogue(folder / "table.csv", folder / "out", **options), done


def written(folder):
    with (folder / "out/catalogue.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    write_catalogue(folder, 2)
    with (folder / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["name", "model", "ra", "dec", "telescope", "dalpha_ppm"],
                [NAMES[0], "a0.toml", "01:20:00", "-00:30:00", "@Keck", "-1.5"],
                ["broken", "absent.toml", "", "", "", ""],
                [NAMES[1], "a1.toml", "200.5", "10", "VLT; UVES", "2"],
            ]
        )
    return folder, *run(folder)


@pytest.fixture
def again(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "moved")


def test_the_largest_goes_first_and_a_bad_absorber_stops_no_other(first):
    folder, rows, done = first
    assert done == NAMES[::-1] and [row["status"] for row in rows] == ["converged", "failed", "converged"]
    assert "absent.toml" in rows[1]["reason"] and rows[1]["dalpha_ppm"] is None
    row, own = written(folder)[0], hpcvp.load_result(folder / "out" / rows[0]["folder"])
    assert float(row["dalpha_ppm"]) == pytest.approx(own.draws["dalpha_ppm"].mean())
    assert float(row["error_ppm"]) == pytest.approx(own.draws["dalpha_ppm"].std(ddof=1))
    assert float(row["optimiser_ppm"]) == pytest.approx(hpcvp.fit(folder / "a0.toml")["dalpha_ppm"])
    assert own.provenance["settings"]["max_time"] == 7200
    assert (float(row["ra"]), float(row["dec"]), row["input_dalpha_ppm"]) == (20, -0.5, "-1.5")


def test_hostile_text_stays_text(first):
    folder, rows, _ = first
    assert [row["name"] for row in written(folder)] == ["'=1+1", "broken", NAMES[1]]
    assert written(folder)[0]["telescope"] == "'@Keck"
    assert {(folder / "out" / row["folder"]).resolve().parent for row in rows} == {folder.resolve() / "out/runs"}
    result = hpcvp.combine(folder / "out", by="telescope")
    assert result["left_out"] == {"failed": 1} and list(result["subsets"]) == ["'@Keck", "VLT; UVES"]


def test_a_rerun_does_only_what_is_left_and_the_exit_status_shows_a_failure(again):
    result = command("catalogue", again / "table.csv", "--out", again / "out", "--method", "mtm")
    assert result.exit_code == 4 and "2 converged, 1 failed" in result.output and ": converged" not in result.output
    assert "broken: failed" in command("status", again / "out").output
    write_model(again / "absent.toml")
    assert run(again)[1] == ["broken"]


def test_a_finished_row_outlives_its_table_but_leaves_the_mean(first, again):
    (again / "other.csv").write_text(f"name,model,survey\n{NAMES[0]},a0.toml,new\n")
    result = command("catalogue", again / "other.csv", "--out", again / "out", "--method", "mtm")
    assert result.exit_code == 0 and "1 converged, 1 unlisted" in result.output
    listed, unlisted = written(again)
    assert (unlisted["name"], unlisted["status"], unlisted["telescope"]) == (NAMES[1], "unlisted", "VLT; UVES")
    assert (float(unlisted["dalpha_ppm"]), listed["survey"]) == (first[1][2]["dalpha_ppm"], "new")
    mean = hpcvp.combine(again / "out")
    assert mean["mean_ppm"] == pytest.approx(first[1][0]["dalpha_ppm"]) and mean["left_out"] == {"unlisted": 1}
    rows, done = run(again)
    assert done == [] and rows[2] == first[1][2]


def test_combine_reads_a_folders_runs_and_not_its_last_table(first, again):
    table = again / "out/catalogue.csv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:2]))  # as a killed job would leave it
    assert (hpcvp.combine(table)["count"], hpcvp.combine(again / "out")["count"]) == (1, 2)


def test_a_runs_warnings_and_its_kind_reach_the_table_the_mean_and_the_page(first, again):
    path = again / "out" / first[1][0]["folder"] / "summary.json"
    summary = json.loads(path.read_text()) | {"warnings": ["Errors look off."], "marginalised": True}
    summary["parameters"]["noise_scale"] = {"mean": 1.2}
    summary["derived"]["detected_clouds"] = {"median": 1.0}
    path.write_text(json.dumps(summary))
    printed = command("catalogue", again / "table.csv", "--out", again / "out", "--method", "mtm").output
    assert f"{NAMES[0]}: WARNING: Errors look off." in printed
    cells = [(row["warnings"], row["marginalised"]) for row in written(again)]
    assert cells == [("Errors look off.", "true"), ("", ""), ("", "false")]
    assert "1 row(s) have warnings" in " ".join(hpcvp.combine(again / "out")["notes"])
    assert catalogue_page("c", hpcvp.read_catalogue(again / "out")).warnings == [f"{NAMES[0]}: Errors look off."]


def test_a_changed_model_withdraws_its_old_number(again):
    before = written(again)
    write_model(again / "a0.toml", seed=9)
    rows, done = run(again)
    assert done == NAMES[:1] and "What differs: data" in rows[0]["reason"] and written(again)[0]["dalpha_ppm"] == ""
    write_model(again / "a0.toml", seed=0)
    run(again)
    assert written(again)[0]["dalpha_ppm"] == before[0]["dalpha_ppm"]


def test_a_higher_time_or_target_is_noticed(tmp_path):
    table = write_catalogue(tmp_path, 1)
    assert command("catalogue", table, "--out", tmp_path / "out", "--method", "mtm", "--max-time", 1e-3).exit_code == 3
    assert run(tmp_path, max_time=1e-3)[1] == []
    with pytest.raises(hpcvp.InputError, match="1 not converged"):
        hpcvp.combine(tmp_path / "out")
    (row,), _ = run(tmp_path)
    assert row["status"] == "converged" and row["ess"] < 2000 <= run(tmp_path, target_ess=2000)[0][0]["ess"]


def test_a_killed_or_signalled_catalogue_ends_with_the_same_numbers(first, again):
    shutil.rmtree(again / "out")
    with started(HPCVP, "catalogue", again / "table.csv", "--out", again / "out", "--method", "mtm") as process:
        wait_for(lambda: any(again.glob("out/runs/*/checkpoint.h5")), process)
    assert hpcvp.status(again / "out")["state"] == "stopped"
    with pytest.raises(hpcvp.Interrupted):
        run(again, announce=lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    assert [row["status"] for row in written(again)] == ["pending", "failed", "converged"]
    assert [row["dalpha_ppm"] for row in run(again)[0]] == [row["dalpha_ppm"] for row in first[1]]


def test_an_absorber_that_keeps_killing_its_process_goes_last(tmp_path):
    items = [ledger.Item(name, name, None, None, {}, "key", size) for name, size in (("huge", 9), ("small", 1))]
    (tmp_path / "huge").mkdir()
    ledger.write_outcome(tmp_path, items[0], ledger.Outcome(ledger.RUNNING, "key", deaths=2))
    assert queue_of(tmp_path, items, "launch") == items[::-1]


def test_a_row_that_no_job_has_taken_up_gives_status_75(tmp_path):
    table = write_catalogue(tmp_path, 1)
    with locked(tmp_path / "out/runs/a0"):  # as a plain `hpcvp run` on its folder would
        assert command("catalogue", table, "--out", tmp_path / "out", "--as-written").exit_code == 75


def test_further_labels_are_flagged(tmp_path):
    write_catalogue(tmp_path, 1)
    second = "[[component]]\nv_kms = 40\nb_kms = 4.0\nlog_n = { MgII = 12.5, FeII = 12.6 }\ndalpha_ppm = 'b'\n"
    model = write_model(tmp_path / "a0.toml", half_width=55)
    model.write_text(model.read_text() + second)
    run(tmp_path, max_time=1e-6)
    assert any("further labels" in note for note in hpcvp.combine(tmp_path / "out", include_unconverged=True)["notes"])


def test_a_row_may_measure_dmu(tmp_path):
    write_catalogue(tmp_path, 2)
    (tmp_path / "a1.toml").write_text(MOLECULES)
    (alpha, mu), _ = run(tmp_path)
    assert (mu["constant"], mu["dalpha_ppm"], alpha["dmu_ppm"]) == ("dmu_ppm", None, None)
    for row in (alpha, mu):
        result = hpcvp.combine(tmp_path / "out", value=row["constant"])
        assert (result["mean_ppm"], result["error_ppm"]) == pytest.approx((row[row["constant"]], row["error_ppm"]))
    with pytest.raises(hpcvp.InputError, match="mixes"):
        hpcvp.combine(tmp_path / "out", value="optimiser_ppm")


def test_a_blinded_catalogue_shows_no_true_value_until_it_is_unblinded(first, again):
    with pytest.raises(hpcvp.InputError, match="too late"):
        run(again, blind=True)
    out, true = again / "out", [row for row in first[1] if row["constant"]]
    shutil.rmtree(out)
    shown = command("catalogue", again / "table.csv", "--out", out, "--method", "mtm", "--blind", "--json").output
    shown += json.dumps([hpcvp.combine(out), hpcvp.status(out)])
    for path in out.rglob("*"):
        if path.is_file() and ".sealed" not in path.parts and path.suffix != ".h5":
            assert path.suffix not in (".toml", ".13")
            shown += path.read_text()
    for row in true:
        assert not any(repr(row[key])[:9] in shown for key in ("dalpha_ppm", "optimiser_ppm", "q16_ppm"))
    assert hpcvp.combine(out)["blinded"]
    shifts = [(draws(out / row["folder"]) - draws(first[0] / "out" / row["folder"])).sum(axis=0) for row in true]
    with pytest.raises(hpcvp.InputError, match="as a whole"):
        hpcvp.unblind(out / true[0]["folder"])
    for folder in (out, out / true[0]["folder"]):
        (folder / "report").mkdir()
        (folder / "report.html").write_text(PAGE_MARK)
        (folder / "report/mine.txt").write_text("mine")
    offset_ppm = hpcvp.unblind(out)
    assert abs(offset_ppm) >= 5 and all(np.allclose(shift, offset_ppm) for shift in shifts)
    assert [row["dalpha_ppm"] for row in written(again)] == [row["dalpha_ppm"] for row in written(first[0])]
    assert {path.parent.name for path in out.rglob("report.html")} == {"report-while-blinded"}
    assert [path.parent.name for path in out.rglob("mine.txt")] == ["report"] * 2
    assert not hpcvp.combine(out)["blinded"] and not list(out.rglob(".sealed")) and run(again)[1] == []


def test_an_unblinded_best_fit_finds_its_spectra(tmp_path):
    hpcvp.simulate(write_model(tmp_path / "model.toml"), tmp_path / "data")
    summary = hpcvp.run(tmp_path / "data/model.toml", tmp_path / "out", method="mtm", blind=True)
    assert not list((tmp_path / "out").glob("best_fit.*"))
    assert "offset was" in command("unblind", tmp_path / "out").output
    for name in ("best_fit.toml", "best_fit.13"):
        assert hpcvp.check(tmp_path / "out" / name)["chi2"] == pytest.approx(summary["best_chi2"], abs=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,model\nA,a.toml\na,b.toml\n", "line 3: the name 'a' is on line 2 too"),
        ("name,modle\nA,a.toml\n", "Did you mean 'modle'"),
        ("name,model\nA,\nB,b.toml\n", "line 2: has no model"),
        ("name,spectrum,z\nA,a.txt,1\n", "needs a column 'fwhm_kms'"),
        ("name,spectrum,z,fwhm (A)\nA,a.txt,1,0.1\n", "in km/s"),
        ("name,spectrum,z,fwhm_kms\nA,a.txt,,6\n", "line 2, column 'z'"),
        ("name,model\n#1,a.toml\nB,b.toml\n", "line 2: #1 could be a name"),
        ("name,model,ra,dec\nA,a.toml,10,n/a\n", "line 2: is no place on the sky"),
        ("name,model,ra,dec\nA,a.toml,10:60:00,5\n", "line 2: is no place on the sky"),
        ("name,model\n", "lists no absorbers"),
        ("name,model,ra,dec\nA,a.toml,10,95\n", "line 2: is no place on the sky"),
        ("name,model,ra\nA,a.toml,10\n", "needs a column 'dec'"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(hpcvp.InputError, match=message):
        read_entries(tmp_path / "table.csv")


@pytest.mark.parametrize(
    ("ra", "dec", "expected"),
    [
        ("01:20:00", "-00:30:00", (20, -0.5)),
        ("1h 20m 00s", "−0° 30′ 00″", (20, -0.5)),
        ("01 19 60.0", "'+21 30 00", (20, 21.5)),
        ("20d00m00s", "21:30", (20, 21.5)),
        ("20.0", "-0.5", (20, -0.5)),
        ("n/a", "N/A", None),
        ("--", "", None),
    ],
)
def test_positions(tmp_path, ra, dec, expected):
    (tmp_path / "table.csv").write_text(f"name,model,ra,dec\nA,a.toml,{ra},{dec}\n")
    (entry,), _ = read_entries(tmp_path / "table.csv")
    assert entry.position == (expected and pytest.approx(expected))


def test_the_input_table_is_never_overwritten(tmp_path):
    table = write_catalogue(tmp_path, 1).rename(tmp_path / "catalogue.csv")
    with pytest.raises(hpcvp.InputError, match="would overwrite"):
        hpcvp.run_catalogue(table, tmp_path)
    assert table.read_text().startswith("name,model")


def test_ecsv_with_units(tmp_path):
    from astropy.table import Table

    columns = {"name": ["a b"], "model": ["x y.13"], "ra": [2.0], "dec": [-5.0]}
    Table(columns, units={"ra": "hourangle", "dec": "deg"}).write(tmp_path / "table.ecsv")
    (entry,), _ = read_entries(tmp_path / "table.ecsv")
    assert (entry.name, entry.model, entry.position) == ("a b", tmp_path / "x y.13", (30, -5))

"""Folders that are copied while blinded, and folders that hold a user's own files."""

import shutil
from pathlib import Path

import pytest
from ensemble.launching import write_catalogue

import hpcvp
from hpcvp.results import blinding
from hpcvp.results.report.page import Page, Section, write_page

QUICK = {"method": "mtm", "max_time": 1e-3}


@pytest.fixture(scope="module")
def blinded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blinded")
    hpcvp.run_catalogue(write_catalogue(folder, 1), folder / "survey", blind=True, **QUICK)
    return folder


def copied(source, target, *left_out):
    """As `cp -r source/* target`, which leaves out hidden names at the top."""
    shutil.copytree(source, target)
    shutil.rmtree(target / blinding.SEALED)
    for name in left_out:
        (target / name).unlink()
    return target


@pytest.mark.parametrize(
    "left_out", [(), (blinding.NOTICE,), ("summary.json", "posterior.h5")], ids=["whole", "older", "unfinished"]
)
def test_a_copy_of_a_blinded_run_needs_its_key(blinded, tmp_path, left_out):
    source = blinded / "survey/runs/a0"
    copy = copied(source, tmp_path / "copy", *left_out)
    assert hpcvp.status(copy)["blinded"]
    for blind in (False, True):
        with pytest.raises(hpcvp.InputError, match=r"Copy \.sealed/ from"):
            hpcvp.run(blinded / "a0.toml", copy, blind=blind, **QUICK)
    with pytest.raises(hpcvp.InputError, match=r"Copy \.sealed/ from"):
        hpcvp.unblind(copy)
    shutil.copytree(source / blinding.SEALED, copy / blinding.SEALED)
    assert hpcvp.unblind(copy) == blinding.offset_of(source) and not hpcvp.status(copy)["blinded"]


@pytest.mark.parametrize("left_out", [(), (blinding.NOTICE,)], ids=["whole", "older"])
def test_a_copy_of_a_blinded_catalogue_needs_its_key(blinded, tmp_path, left_out):
    copy = copied(blinded / "survey", tmp_path / "copy", *left_out)
    with pytest.raises(hpcvp.InputError, match=r"Copy \.sealed/ from"):
        hpcvp.run_catalogue(write_catalogue(tmp_path, 2), copy, **QUICK)
    with pytest.raises(hpcvp.InputError, match=r"Copy \.sealed/ from"):
        hpcvp.unblind(copy)
    assert not (copy / "runs/a1").exists()


def test_a_blinded_best_fit_is_never_written_outside_the_seal(blinded, tmp_path, monkeypatch):
    folders = set()
    move = Path.replace

    def watched(source, target):
        if target.name in ("best_fit.toml", "best_fit.13"):
            folders.update((source.parent.name, target.parent.name))
        return move(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    hpcvp.run(blinded / "a0.toml", tmp_path, blind=True, **QUICK)
    assert folders == {blinding.SEALED}


@pytest.mark.parametrize("name", ["catalogue.json", "catalogue.csv"])
def test_a_catalogue_spares_a_users_files(blinded, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(hpcvp.InputError, match=name):
        hpcvp.run_catalogue(blinded / "table.csv", tmp_path, **QUICK)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


@pytest.mark.parametrize("name", [".lock", "status.json"])
def test_a_run_spares_a_users_files(blinded, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(hpcvp.InputError, match=f"{name}: hpcvp did not write this"):
        hpcvp.run(blinded / "a0.toml", tmp_path, **QUICK)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


@pytest.mark.parametrize(
    ("command", "name"), [("paper", "paper.json"), ("paper", "histograms.png"), ("measure_scaling", "scaling.png")]
)
def test_other_commands_spare_a_users_files(tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(hpcvp.InputError, match=f"{name}: hpcvp did not write this"):
        getattr(hpcvp, command)(tmp_path)


@pytest.mark.parametrize("name", ["report.html", "report/table.csv"])
def test_a_report_replaces_only_its_own_files(tmp_path, name):
    page = Page("title", "Converged", True, [], [], [], [], [Section("Table", [], {"table.csv": "1,2"})])
    (tmp_path / "report").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(hpcvp.InputError, match=f"{name}: hpcvp did not write this"):
        write_page(tmp_path, page)
    assert (tmp_path / name).rename(tmp_path / "moved").read_text() == "mine"
    assert write_page(tmp_path, page) == write_page(tmp_path, page)

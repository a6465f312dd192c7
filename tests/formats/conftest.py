import pytest
from formats import samples


@pytest.fixture(autouse=True)
def no_vpfit_environment(monkeypatch):
    monkeypatch.delenv("ATOMDIR", raising=False)
    monkeypatch.delenv("VPFSETUP", raising=False)


@pytest.fixture
def folder(tmp_path):
    """A spectrum, a set-up file, a fort.13 and a config, far enough down that no other test's files lie above."""
    folder = tmp_path / "a" / "b" / "fit"
    folder.mkdir(parents=True)
    samples.save(folder / "spectrum.txt", *samples.arrays())
    samples.written(folder / "vp_setup.dat", samples.SETUP)
    samples.written(folder / "fort.13", samples.REGIONS + samples.ROWS)
    samples.written(folder / "config.toml", samples.CONFIG)
    return folder

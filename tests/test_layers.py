"""Imports run one way, and each heavy library has one home."""

import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "hpcvp"
MAY_IMPORT = {
    "sampling": set(),
    "absorber": {"sampling"},
    "exoplanet": {"sampling"},
    "ensemble": {"sampling"},
    "formats": {"absorber", "exoplanet"},
    "first_model": {"absorber", "formats"},
    "results": {"sampling", "absorber", "exoplanet", "ensemble"},
    "catalogue": {"results", "formats", "ensemble"},
    "cluster": set(),
    "scaling": {"absorber", "formats", "results"},
    "paper_cases": {"sampling", "absorber", "results", "catalogue"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(package):
    sources = "".join(path.read_text("utf-8") for path in (PACKAGE / package).rglob("*.py"))
    imported = {name for name in re.findall(r"from hpcvp(?:\.| import )(\w+)", sources) if (PACKAGE / name).is_dir()}
    assert imported <= MAY_IMPORT[package] | {package}


@pytest.mark.parametrize(("library", "home"), [("mpi4py", "ensemble/world.py"), ("h5py", "results/hdf5.py")])
def test_a_library_has_one_home(library, home):
    pattern = re.compile(rf"^\s*(import|from) {library}", re.M)
    assert [path for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text("utf-8"))] == [PACKAGE / home]

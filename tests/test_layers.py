"""Imports run one way, and each heavy library has one home."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "hpcvp"
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
MAY_IMPORT = {  # and `jit`, which imports none
    "jit": set(),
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
    assert imported <= MAY_IMPORT[package] | {package, "jit"}


@pytest.mark.parametrize(("library", "home"), [("mpi4py", "ensemble/world.py"), ("h5py", "results/hdf5.py")])
def test_a_library_has_one_home(library, home):
    pattern = re.compile(rf"^\s*(import|from) {library}", re.M)
    assert [path for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text("utf-8"))] == [PACKAGE / home]


def imports_of(path):
    """The package's modules that a file imports anywhere, also inside functions and for annotations alone."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    for name in names:
        yield from [module for module in (name, name.rpartition(".")[0]) if module in MODULES][:1]


def test_no_module_imports_itself_by_way_of_others():
    graph = {name: set(imports_of(path)) for name, path in MODULES.items()}
    assert "hpcvp.sampling.move_set" in graph["hpcvp.sampling.target"]
    graphlib.TopologicalSorter(graph).prepare()

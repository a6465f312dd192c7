"""Editing any file that is compiled into a kernel rebuilds it, whatever the form of the import."""

import os
import subprocess
import sys

FORMS = {
    "absolute": "from package.absolute import VALUE as absolute",
    "relative": "from .relative import VALUE as relative",
    "parent": "from ..parent import VALUE as parent",
    "plain": "import package.plain\nplain = package.plain.VALUE",
    "wrapped": "from package import (\n    wrapped as module,\n)\nwrapped = module.VALUE",
    "exported": "from package.exports import exported",
}
HOMES = {"relative": "inner/relative.py", "exported": "exports/hidden.py"}


def test_a_kernel_follows_each_file_that_it_imports(tmp_path):
    package = tmp_path / "package"
    for folder in ("", "inner", "exports"):
        (package / folder).mkdir()
        (package / folder / "__init__.py").touch()
    (package / "exports/__init__.py").write_text("from .hidden import VALUE as exported\n")
    for name, statement in FORMS.items():
        kernel = f"from hpcvp.jit.compiling import compiled\n{statement}\n@compiled\ndef value():\n    return {name}\n"
        (package / f"inner/uses_{name}.py").write_text(kernel)
    calls = "".join(f"from package.inner.uses_{name} import value; print(value())\n" for name in FORMS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    for value in (1, 2):
        for name in FORMS:
            (package / HOMES.get(name, f"{name}.py")).write_text(f"VALUE = {value}\n")
        printed = subprocess.check_output([sys.executable, "-B", "-c", calls], cwd=tmp_path, env=environment, text=True)
        assert printed.split() == [str(value)] * len(FORMS)
        assert len(list((tmp_path / "cache").rglob("*.nbi"))) == value * len(FORMS)  # they really were cached

"""Which source files can end up in a module's machine code.

numba checks only a function's own file for changes, though it compiles in the code and the constants of others.
"""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def _files_of(dotted: list[str], root: Path) -> Iterator[Path]:
    """The module of this name, and the packages above it. A name that is no module, such as a function, has none."""
    for depth in range(1, len(dotted) + 1):
        base = root.joinpath(*dotted[:depth])
        yield from (path for path in (base / "__init__.py", base.with_suffix(".py")) if path.is_file())


@cache
def _imported_by(path: Path, root: Path) -> frozenset[Path]:
    package = list(path.relative_to(root).parent.parts)
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = package[: len(package) - node.level + 1] if node.level else []
            origin += node.module.split(".") if node.module else []
            names += [[*origin, alias.name] for alias in node.names]
    return frozenset(file for name in names if name[0] == package[0] for file in _files_of(name, root))


def sources_of(module: str, path: Path) -> list[Path]:
    """A module's file, and all that it imports from its own top-level package, directly or not."""
    root = path.parents[module.count(".") + (path.name == "__init__.py")]
    found = {path}
    waiting = [path]
    while waiting:
        new = _imported_by(waiting.pop(), root) - found
        found |= new
        waiting += new
    return sorted(found)

"""Where a VPFIT model's atomic data and set-up file are."""

import os
import re
from pathlib import Path

from hpcvp.errors import InputError
from hpcvp.formats.builtin import builtin_version
from hpcvp.formats.sources import Sources
from hpcvp.formats.text import PathLike, sha256_of

_COMPANIONS = {"atom": ("atom.dat", "ATOMDIR"), "setup": ("vp_setup.dat", "VPFSETUP")}
_MURPHY_TABLES = "MM_VPFIT*.dat"  # the name under which Murphy & Berengut publish their atom.dat


def atom_files_in(folder: Path) -> list[Path]:
    """The line lists in a folder, with atom.dat first."""
    return [path for path in (folder / "atom.dat", *sorted(folder.glob(_MURPHY_TABLES))) if os.path.isfile(path)]


def find_companion(role: str, given: PathLike | None, lines: list[str], sources: Sources) -> Path | None:
    """In order: the option, a `! hpcvp atom: FILE` comment, VPFIT's environment variable, the model's folders."""
    name, variable = _COMPANIONS[role]
    named = next(filter(None, (re.match(rf"\s*! hpcvp {role}: *(.*\S)", line) for line in lines)), None)
    rivals: list[Path] = []
    if given is not None:
        path = Path(given)
        how = "as given"
    elif named:
        path = sources.folder / named[1]
        how = "named in the model"
    elif os.environ.get(variable):
        path = Path(os.environ[variable])
        how = f"from ${variable}"
        path = path / name if path.is_dir() else path
        rivals = _nearest(role, sources)
    elif rivals := _nearest(role, sources):
        path = rivals[0]
        how = "found with the model"
        if path.name != name and len(set(map(sha256_of, rivals))) > 1:
            listing = " and ".join(rival.name for rival in rivals)
            raise InputError(f"{path.parent}: holds {listing}. Give the one that the model was fitted with as --atom.")
    else:
        return None
    if role == "atom" and not path.is_file() and builtin_version(path.name) is not None:
        return path
    if not path.is_file():
        raise InputError(f"{path}: no such file ({name}, {how}).")
    sources.record(path)
    what = "Atomic data" if role == "atom" else "Set-up"
    sources.notes.append(f"{what}: {path} ({how}).")
    if other := next((rival for rival in rivals if sha256_of(rival) != sha256_of(path)), None):
        sources.warnings.append(f"{what}: {path} is used, {how}, and not {other}, which differs. Choose with --{role}.")
    return path


def _nearest(role: str, sources: Sources) -> list[Path]:
    for folder in sources.folders(current_folder=False):
        setup = folder / _COMPANIONS["setup"][0]
        found = atom_files_in(folder) if role == "atom" else [setup] * os.path.isfile(setup)
        if found:
            return found
    return []

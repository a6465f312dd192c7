"""The files that a written model needs beside it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hpcvp.absorber.model.atomic_data import AtomicData
from hpcvp.absorber.model.spectrum import Spectrum
from hpcvp.errors import InputError
from hpcvp.formats.spectra.read import read_with_options
from hpcvp.formats.spectra.text_file import spectrum_text
from hpcvp.formats.text import read_text, write_beside
from hpcvp.formats.vpfit.atom import atom_text, read_atom


def names_like(name: str) -> Iterator[str]:
    """atom.dat, atom_2.dat, atom_3.dat and so on."""
    stem, suffix = os.path.splitext(name)
    yield name
    yield from (f"{stem}_{count}{suffix}" for count in range(2, 1000))


def relative(path: str | Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder.resolve())).as_posix()


def store_atomic(atomic: AtomicData, model_path: Path) -> Path:
    """A copy, so that the folder can be moved. The original's text is kept where it still holds these data."""
    text = None
    folder = model_path.parent
    if atomic.path and Path(atomic.path).is_file():
        original = read_atom(Path(atomic.path))
        if (original.lines, original.masses_u) == (atomic.lines, atomic.masses_u):
            if Path(atomic.path).parent == folder.resolve():
                return Path(atomic.path)
            text = read_text(atomic.path)
    return write_beside(folder, names_like(f"{model_path.stem}_atom.dat"), text or atom_text(atomic))


def is_on_disk(spectrum: Spectrum, options: dict[str, object], vacuum_unless_stated: bool = False) -> bool:
    """Whether its file, read with `options`, gives these very arrays. A changed spectrum may keep its old path."""
    if spectrum.path is None:
        return False
    try:
        stored = read_with_options(Path(spectrum.path), options, vacuum_unless_stated)
    except InputError:
        return False
    pairs = ((getattr(stored, key), getattr(spectrum, key)) for key in ("wavelength_a", "flux", "error"))
    return all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def store_spectrum(spectrum: Spectrum, name: str, model_path: Path) -> Path:
    stem = re.sub(r"[^A-Za-z0-9_+.-]", "_", f"{model_path.stem}_{Path(name or 'spectrum').stem}")
    return write_beside(model_path.parent, names_like(f"{stem}.txt"), spectrum_text(spectrum))

"""Any model file, to the one model type."""

from pathlib import Path

from hpcvp.absorber.model import Model
from hpcvp.formats.text import PathLike
from hpcvp.formats.vpfit.read import read_vpfit


def load_model(
    path: PathLike, atom: PathLike | None = None, setup: PathLike | None = None, *, need_spectra: bool = True
) -> Model:
    return read_vpfit(Path(path), atom, setup, need_spectra)[0]

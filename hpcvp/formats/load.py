"""Any model file, to the one model type."""

from pathlib import Path

from hpcvp.absorber.model.components import Model
from hpcvp.formats.text import PathLike
from hpcvp.formats.validate import validated
from hpcvp.formats.vpfit.read import read_vpfit


def load_model(
    path: PathLike, atom: PathLike | None = None, setup: PathLike | None = None, *, need_spectra: bool = True
) -> Model:
    """Read a config (*.toml) or a VPFIT fort.13, fort.26 or fort.18.

    `atom` and `setup` name an atom.dat and a vp_setup.dat to use before any that would be found.
    With `need_spectra=False`, a region whose spectrum's file is missing has `spectrum=None`.
    """
    path = Path(path)
    if path.suffix.lower() == ".toml":
        from hpcvp.formats.config.read import read_config

        model, places = read_config(path, atom, setup, need_spectra)
    else:
        model, places = read_vpfit(path, atom, setup, need_spectra)
    return validated(model, places, path)

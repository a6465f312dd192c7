"""Spectra, VPFIT files and TOML configs, in and out, to one model type."""

from hpcvp.formats.builtin import builtin_atomic_data
from hpcvp.formats.config.write import write_toml
from hpcvp.formats.load import load_model
from hpcvp.formats.spectra.read import read_spectrum, spectrum_from_arrays
from hpcvp.formats.start import with_start
from hpcvp.formats.vpfit.write import write_fort13

__all__ = [
    "builtin_atomic_data",
    "load_model",
    "read_spectrum",
    "spectrum_from_arrays",
    "with_start",
    "write_fort13",
    "write_toml",
]

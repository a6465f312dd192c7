"""Spectra, VPFIT files and TOML configs, in and out, to one model type."""

from hpcvp.formats.load import load_model

__all__ = ["load_model"]

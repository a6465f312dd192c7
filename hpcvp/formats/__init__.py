"""Spectra, VPFIT files and TOML configs, in and out, to one model type."""

"""Simulated spectra and example absorbers."""

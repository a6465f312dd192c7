"""Spectra in any container, to normalised flux on rising vacuum wavelengths."""

"""Posterior sampling of Voigt-profile fits to quasar absorbers."""

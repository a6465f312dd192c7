"""Moves, adaptation and diagnostics for any bounded density."""

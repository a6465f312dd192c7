"""Moves that work on any density, one to a file. Each returns a `MoveInfo`."""

"""Moves that keep the number of clouds: Hamiltonian paths, swaps and re-splits."""

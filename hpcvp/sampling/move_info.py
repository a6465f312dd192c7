"""What a move reports of itself."""

from typing import NamedTuple


class MoveInfo(NamedTuple):
    tried: float
    accepted: float  # for Hamiltonian paths, the sum of their chances: the same on average, and steadier to tune by
    diverged: float  # paths that blew up, or ended where the model is impossible

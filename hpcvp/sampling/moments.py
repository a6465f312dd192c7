"""The moments of a stage's draws, which each rank sums for itself, and the covariance that they give.

Draws are whitened by the stage's own Σ and rounded to whole steps. So the sums are exact, and do not depend on the
order in which ranks and rounds are added up.
"""

import numpy as np
from scipy import sparse

from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.adaptation import cholesky_t_of
from hpcvp.sampling.density import Density

STEPS_PER_SD, FARTHEST_SD = 2**10, 2**9  # 64 bits then hold 30 million draws, however far out
LEAST_VARIANCE = 1e-4  # of a whitened coordinate that is shrunk towards; far above the rounding


class Moments:
    """`sums` holds the numbers of draws and of moves, each coordinate's sum, and a product for each tied pair."""

    def __init__(self, density: Density, origin: Floats, cholesky_t: Floats, blocks: Ints | None = None) -> None:
        self.density = density
        self.origin = origin
        self.cholesky_t = cholesky_t
        self.blocks = blocks
        block_of = np.zeros(len(origin), np.int64) if blocks is None else blocks
        tied = (block_of[:, None] == block_of) | (block_of[:, None] == 0) | (block_of == 0)
        self.largest_block = np.bincount(block_of).max()
        self.rows, self.columns = np.nonzero(np.triu(tied))
        self.whitener = sparse.csr_array(np.linalg.inv(cholesky_t).T * tied)
        self.sums = np.zeros(2 + len(origin) + len(self.rows), np.int64)

    def _parts(self) -> list[Ints]:
        return np.split(self.sums, [2, 2 + len(self.origin)])

    def add(self, draws: Floats) -> None:
        """Add successive draws (draw, coordinate)."""
        offsets = draws - self.origin
        periodic = self.density.prior.periodic
        period = (self.density.prior.upper - self.density.prior.lower)[periodic]
        offsets[:, periodic] = (offsets[:, periodic] + period / 2) % period - period / 2
        whitened = np.clip(self.whitener @ offsets.T, -FARTHEST_SD, FARTHEST_SD).T
        points = np.rint(STEPS_PER_SD * whitened).astype(np.int64, order="C")
        counts, totals, products = self._parts()
        counts += np.array([len(draws), np.count_nonzero(np.diff(draws, axis=0).any(axis=1))])
        totals += points.sum(axis=0)
        for point in points:
            products += point[self.rows] * point[self.columns]

    def hand_over(self) -> Ints:
        """The sums since the last call."""
        sums = self.sums
        self.sums = np.zeros_like(sums)
        return sums

    def reestimated_cholesky_t(self) -> Floats:
        """Lᵀ for the draws' covariance LLᵀ, shrunk towards the stage's own so that it stays positive.

        Shrinking is done after whitening, and with few moves it leaves the stage's shape in place.
        """
        (draws, moves), totals, products = self._parts()
        mean = totals / draws
        sample = np.zeros_like(self.cholesky_t)
        covariances = (products / draws - mean[self.rows] * mean[self.columns]) / STEPS_PER_SD**2
        sample[self.rows, self.columns] = sample[self.columns, self.rows] = covariances
        trust = moves / (moves + self.largest_block + 5)
        typical = np.clip(np.median(np.diag(sample)), LEAST_VARIANCE, 1.0)
        return cholesky_t_of(trust * sample + (1 - trust) * typical * np.eye(len(mean)), self.blocks) @ self.cholesky_t

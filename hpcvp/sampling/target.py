"""What the samplers, the ensemble and the summaries need of a posterior. An absorber is one kind of target."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.errors import InputError
from hpcvp.sampling import prior
from hpcvp.sampling.density import Density, evaluate
from hpcvp.sampling.team import Team

if TYPE_CHECKING:
    from hpcvp.sampling.explorer import Explorer


class Twins(NamedTuple):
    """Sets of coordinates that can trade values and leave the likelihood as it was, such as two alike clouds."""

    coordinates: Ints  # (twin, slot), padded with -1; twins are ordered by the value in slot 0
    first_of_family: Ints  # (family + 1,); twins trade only within a family

    def widest(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The limits that hold whichever label a twin has."""
        lower, upper = lower.copy(), upper.copy()
        for family in self.families():
            lower[family], upper[family] = lower[family].min(axis=0), upper[family].max(axis=0)
        return lower, upper

    def families(self) -> Iterator[Ints]:
        """Each family's coordinates (twin, slot), without padding."""
        for first, stop in pairwise(self.first_of_family):
            yield self.coordinates[first:stop, : np.count_nonzero(self.coordinates[first] >= 0)]


NO_TWINS = Twins(np.zeros((0, 1), np.int64), np.zeros(1, np.int64))


class Target:
    """A bounded posterior over coordinates `x`. Subclasses override what they know better."""

    names: tuple[str, ...]
    density: Density
    has_gradient = can_share_gradient = False
    headline: tuple[str, ...] = ()  # the names that must reach the target ESS; empty means all of `names`
    twins = NO_TWINS
    highest_plausible_chi2 = np.inf  # chains whose mean of -2·log-likelihood is higher have lost the best fit
    start: Floats  # the best fit
    covariance: Floats  # of the coordinates about `start`, for first proposals
    blocks: Ints | None = None  # by coordinate: groups that depend on each other mostly through group 0
    explorer: "Explorer"
    poll: Callable[[], None] = staticmethod(lambda: None)  # long searches call this, so that a run can stop them

    def fingerprint(self) -> Mapping[str, str]:
        """A hash of each thing that a resumed run must not change, by a name for the user."""
        raise NotImplementedError

    def optimise(self, rng: np.random.Generator) -> Floats:
        """The best fit. Only the root calls this, and only once for a run."""
        raise NotImplementedError

    def settle_on(self, start: Floats) -> None:
        """Take `start` as the best fit, and prepare what depends on it."""
        raise NotImplementedError

    def share_gradient(self, team: Team) -> None:
        """From now on, divide each rough gradient among ranks that all ask for the same ones."""

    def log_likelihood(self, x: Floats) -> float:
        value = evaluate(self.density, x)
        self.raise_pending_error()
        return value

    def from_prior(self, rng: np.random.Generator) -> Floats:
        """A draw from the prior at which the likelihood is not zero."""
        for _ in range(100_000):
            x = prior.draw(self.density.prior, rng)
            if self.log_likelihood(x) > -np.inf:
                return x
        raise InputError("the density is zero at each of 100,000 draws between the limits. Narrow the limits.")

    def near_start(self, rng: np.random.Generator) -> Floats:
        """Twice as scattered as the covariance says, or less where that would leave the best fit's basin."""
        lower, upper = self.density.prior.lower, self.density.prior.upper
        offset = 2 * np.linalg.cholesky(self.covariance) @ rng.standard_normal(len(self.start))
        least = self.log_likelihood(self.start) - 4 * len(self.start) - 10
        while True:
            x = upper - np.abs(upper - lower - np.abs(self.start + offset - lower))  # reflected at the limits
            if (x >= lower).all() and self.log_likelihood(x) >= least:
                return x
            offset /= 1.5

    def to_users(self, x: Floats) -> Floats:
        return x

    def relabel(self, draws: Floats) -> Floats:
        """Undo label switching in (chain, draw, coordinate)."""
        return draws

    def label_free(self, draws: Floats) -> dict[str, Floats]:
        """Quantities (chain, draw) that chains must agree on even where the labels of parts are arbitrary."""
        return {}

    def predictions(self, draws: Floats) -> Floats | None:
        """The model's data (chain, draw, datum) in units of the noise, where the chains must agree on those too."""
        return None

    def raise_pending_error(self) -> None:
        """Compiled code cannot raise, so a density that fails keeps its error until asked."""

"""What the samplers, the ensemble and the summaries need of a posterior. An absorber is one kind of target."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.errors import InputError
from hpcvp.sampling import prior
from hpcvp.sampling.density import Density, evaluate
from hpcvp.sampling.exchangeable import NO_GROUPS
from hpcvp.sampling.move_set import MoveSet
from hpcvp.sampling.team import Team
from hpcvp.sampling.tuning import Tuning

HEADLINE_RHAT = 1.01
SUPPORTING_RHAT, SUPPORTING_ESS = 1.02, 200
Quantities = dict[str, Floats]  # (chain, draw), by name


class Requirement(NamedTuple):
    """Quantities on which the chains must agree, and how well."""

    quantities: Quantities
    most_rhat: float
    least_ess: float


class Target:
    """A bounded posterior over coordinates `x`. Subclasses override what they know better.

    Wherever a method takes `draws`, they are (chain, draw, coordinate) unless it says otherwise.
    """

    names: tuple[str, ...]  # of the coordinates
    density: Density
    has_gradient = False
    can_share_gradient = False
    exchangeable = NO_GROUPS
    start: Floats  # the best fit
    covariance: Floats  # of the coordinates about `start`, for first proposals
    blocks: Ints | None = None  # by coordinate: groups that depend on each other mostly through group 0
    moves: MoveSet
    tuning = Tuning()
    auto_method: type | None = None  # the `Method` that `auto` means here, if not the usual one
    poll: Callable[[], None] = staticmethod(lambda: None)  # long searches call this, so that a run can stop them

    headline: tuple[str, ...] = ()  # coordinates or derived quantities that must reach the target ESS; empty: `names`
    misfit_name = "χ²"  # what messages call -2 × the log-likelihood
    monitored: Ints | None = None  # the coordinates whose autocorrelation each stage records; None: all
    stored_draws = 8192  # over all chains; more if the target ESS needs it

    def fingerprint(self) -> Mapping[str, str]:
        """A hash of each thing that a resumed run must not change, by a name for the user."""
        raise NotImplementedError

    def optimise(self, rng: np.random.Generator) -> Floats:
        """The best fit. Only the root calls this, and only once for a run."""
        raise NotImplementedError

    def settle_on(self, start: Floats) -> None:
        """Take `start` as the best fit, and prepare what depends on it."""
        raise NotImplementedError

    def first_best(self) -> Floats:
        """The best point known before any sampling, then its log-likelihood."""
        return np.append(self.start, self.log_likelihood(self.start))

    def share_gradient(self, team: Team) -> None:
        """From now on, divide each rough gradient among ranks that all ask for the same ones."""

    def log_likelihood(self, x: Floats) -> float:
        value = evaluate(self.density, x)
        self.raise_pending_error()
        return value

    def raise_pending_error(self) -> None:
        """Compiled code cannot raise, so a density that fails keeps its error until asked."""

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

    # What a result reports.

    def to_users(self, x: Floats) -> Floats:
        return x

    def relabel(self, draws: Floats) -> Floats:
        """Undo label switching."""
        return draws

    def parameters(self, draws: Floats) -> Quantities:
        """The result's parameters in users' units, from relabelled draws. Those in `names` get their priors stored."""
        return dict(zip(self.names, np.moveaxis(self.to_users(draws), -1, 0), strict=True))

    def derived(self, draws: Floats) -> Quantities:
        """The result's other quantities, which do not depend on labels."""
        return {}

    # What the verdict judges.

    def judged_derived(self, draws: Floats) -> Quantities:
        """The derived quantities that the run must wait for."""
        return self.derived(draws)

    def headline_values(self, draws: Floats) -> Quantities:
        names = self.headline or self.names
        derived = self.judged_derived(draws) if set(names) - set(self.names) else {}
        return {name: derived[name] if name in derived else draws[..., self.names.index(name)] for name in names}

    def requirements(self, draws: Floats, log_likelihoods: Floats, target_ess: float) -> list[Requirement]:
        """The first is the headline: its tails are tested too, and its ESS sets the length of the run."""
        headline = self.headline_values(draws)
        supporting = {self.misfit_name: -2 * log_likelihoods}
        supporting |= {name: values for name, values in self.judged_derived(draws).items() if name not in headline}
        return [
            Requirement(headline, HEADLINE_RHAT, target_ess),
            Requirement(supporting, SUPPORTING_RHAT, min(SUPPORTING_ESS, target_ess / 2)),
        ]

    def predictions(self, draws: Floats) -> Floats | None:
        """The model's data (chain, draw, datum) in units of the noise, where the chains must agree on those too."""
        return None

    def lowest_plausible(self, best_log_likelihood: float) -> float:
        """Chains whose mean log-likelihood is below this have lost the basin of a point that the run has seen."""
        return -np.inf

    def objections(self, draws: Floats) -> list[str]:
        """Further reasons against convergence. The run goes on while there are any."""
        return []

    def log_volume(self, draws: Floats) -> float:
        """The log of the prior mass that a basin fills, roughly and up to a constant, from (draw, coordinate) in it."""
        narrowest = 1e-12 * (self.density.prior.upper - self.density.prior.lower)
        return float(np.log(draws.std(axis=0) + narrowest).sum())

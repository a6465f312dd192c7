"""An absorber as a target for the samplers."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import numpy as np

from hpcvp.absorber import relabelling
from hpcvp.absorber.fingerprint import fingerprint
from hpcvp.absorber.fitting.checks import check_atomic_data
from hpcvp.absorber.fitting.continuum_check import check_continuum
from hpcvp.absorber.fitting.levenberg_marquardt import descend, describe_fit
from hpcvp.absorber.interlopers import own_components
from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.clouds import find_clouds
from hpcvp.absorber.model.components import CONSTANTS, Component, Model, total_name
from hpcvp.absorber.sweep import AbsorberMoves
from hpcvp.arrays import Flags, Floats, some_of
from hpcvp.sampling.descent import Descent
from hpcvp.sampling.prior import gaussian_terms
from hpcvp.sampling.target import Quantities, Target
from hpcvp.sampling.team import Team

LEAST_SHARED_LINES = 200  # with fewer, messages cost about what a team saves
VOLUME_DRAWS = 12


def scaled_residuals(likelihood: Likelihood, draws: Floats, varied: Flags, others: Floats) -> Floats:
    """(model - flux)/error as (chain, draw, pixel). The coordinates that are not `varied` are taken from `others`."""
    pixels = likelihood.kernel.pixels
    result = np.empty((*draws.shape[:2], len(pixels.model)), np.float32)
    for index in np.ndindex(*draws.shape[:2]):
        likelihood.chi2(np.where(varied, draws[index], others))
        result[index] = (pixels.model - pixels.flux) * pixels.inverse_error
    return result


def total_columns(model: Model, components: Iterable[Component], draws: Floats) -> Quantities:
    """Each ion's log of its summed column density, where any of it is free. `draws` is (..., coordinate)."""
    values = dict(zip((parameter.name for parameter in model.free), np.moveaxis(draws, -1, 0), strict=True))
    totals: dict[str, Floats] = {}
    for component in components:
        name = total_name(component.ion)
        totals[name] = totals.get(name, 0.0) + model.column(component, values)
    return {name: np.log10(total) for name, total in totals.items() if np.ndim(total)}


def _varying_totals(model: Model, components: Iterable[Component], x: Floats) -> tuple[str, ...]:
    """A fixed sum has free members, but is itself the same in every draw."""
    nearby = x + 1e-4 * np.random.default_rng(0).standard_normal((4, len(x)))
    return tuple(name for name, values in total_columns(model, components, nearby).items() if np.ptp(values) > 1e-12)


class AbsorberTarget(Target):
    """The verdict judges the absorber's own quantities. Interlopers count only through χ² and their effect on those."""

    has_gradient = True
    moves: AbsorberMoves
    resumed_descent: Descent | None = None
    watch_descent: Callable[[Descent], None] = staticmethod(lambda descent: None)

    def __init__(self, likelihood: Likelihood, start: Floats | None = None) -> None:
        """`start` gives other starting values than the model's own."""
        self.likelihood = likelihood
        self.model = likelihood.model
        self.density = likelihood.density
        self.written = likelihood.start if start is None else start
        self.names = tuple(parameter.name for parameter in self.model.free)
        self.own = own_components(self.model)
        self.totals = _varying_totals(self.model, self.model.components, self.written)
        self.own_totals = _varying_totals(self.model, self.own, self.written)
        constants = tuple(parameter.name for parameter in self.model.free if parameter.kind in CONSTANTS)
        self.headline = constants or self.own_totals
        self.can_share_gradient = len(likelihood.lines) >= LEAST_SHARED_LINES
        self.clouds = find_clouds(self.model)
        prior = self.density.prior
        self.exchangeable = relabelling.exchangeable_clouds(self.clouds, prior.lower, prior.upper)

    def fingerprint(self) -> Mapping[str, str]:
        return fingerprint(self.likelihood, self.written)

    def optimise(self, rng: np.random.Generator) -> Floats:
        best = self.nearest_minimum()
        check_continuum(self.likelihood, best)
        return best

    def nearest_minimum(self) -> Floats:
        best, _ = descend(
            self.likelihood, self.written, poll=self.poll, resumed=self.resumed_descent, watch=self.watch_descent
        )
        check_atomic_data(self.likelihood, best)
        return best

    def settle_on(self, start: Floats) -> None:
        self.fit = describe_fit(self.likelihood, start)
        self.start = start
        vars(self).pop("covariance", None)
        self.moves = AbsorberMoves(self.likelihood, self.clouds, self.fit, self.tuning)
        self.blocks = self.moves.blocks.block_of

    def share_gradient(self, team: Team) -> None:
        self.likelihood.kernel.scratch.team[0] = tuple(team)

    @cached_property
    def covariance(self) -> Floats:  # type: ignore[override]  # dense, so left until a method asks for it
        return matrices.inverse(self.fit.proposal_precision)

    def to_users(self, x: Floats) -> Floats:
        return self.likelihood.coordinates.to_users(x)

    def relabel(self, draws: Floats) -> Floats:
        """Match each draw's clouds to the best fit's, then to the median of those matches."""
        reference = np.median(self.labelled_like(some_of(draws, 1000), self.start), axis=0)
        return self.labelled_like(draws.reshape(-1, draws.shape[-1]), reference).reshape(draws.shape)

    def labelled_like(self, draws: Floats, reference: Floats) -> Floats:
        faintest = np.log10(self.moves.cloud_index.detection[: len(self.names)])
        return relabelling.relabelled(self.exchangeable, draws, reference, faintest)

    def derived(self, draws: Floats) -> Quantities:
        totals = total_columns(self.model, self.model.components, draws)
        return {name: totals[name] for name in self.totals}

    def judged_derived(self, draws: Floats) -> Quantities:
        totals = total_columns(self.model, self.own, draws)
        return {name: totals[name] for name in self.own_totals}

    def predictions(self, draws: Floats) -> Floats:
        """Interlopers stay at the best fit, and with them the continuum that they trade against."""
        varied = np.ones(len(self.names), bool)
        if len(self.own) < len(self.model.components):
            varied = np.isin(self.names, [name for c in self.own for name in (*c.own_parameters, c.constant or c.z)])
        return scaled_residuals(self.likelihood, draws, varied, self.start)

    def lowest_plausible(self, best_log_likelihood: float) -> float:
        """A Gaussian posterior lies one in χ² above its minimum for each parameter. This allows two, and 40 more."""
        return best_log_likelihood - len(self.names) - 20

    def log_volume(self, draws: Floats) -> float:
        """The entropy of a Gaussian with the curvature JᵀJ, averaged over some draws. It does not depend on labels.

        The added diagonal gives a coordinate that the data do not constrain the width of its prior.
        """
        prior = self.density.prior
        flat = 2 * math.pi * math.e / (prior.upper - prior.lower) ** 2
        log_determinants = []
        for x in np.ascontiguousarray(some_of(draws[None], VOLUME_DRAWS)):
            precision = matrices.with_diagonal(self.likelihood.information(x), flat + gaussian_terms(prior, x)[2])
            log_determinants.append(np.linalg.slogdet(matrices.dense(precision))[1])
        return -float(np.mean(log_determinants)) / 2

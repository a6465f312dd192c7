"""An absorber as a target for the samplers."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hpcvp.absorber import relabelling
from hpcvp.absorber.fingerprint import fingerprint
from hpcvp.absorber.fitting.checks import check_atomic_data
from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit, minimise
from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.clouds import find_clouds
from hpcvp.absorber.model.components import CONSTANTS, Model
from hpcvp.absorber.sweep import AbsorberExplorer
from hpcvp.arrays import Floats, some_of
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team

LEAST_SHARED_LINES = 200  # with fewer, messages cost about what a team saves


def total_columns(model: Model, draws: Floats) -> dict[str, Floats]:
    """Each ion's log of its summed column density, where any of it is free. `draws` is (..., coordinate)."""
    values = dict(zip((parameter.name for parameter in model.free), np.moveaxis(draws, -1, 0), strict=True))
    totals: dict[str, Floats] = {}
    for component in model.components:
        name = "total_log_n_" + component.ion.replace("*", "_star").replace("??", "unidentified")
        totals[name] = totals.get(name, 0.0) + model.column(component, values)
    return {name: np.log10(total) for name, total in totals.items() if np.ndim(total)}


def _varying_totals(model: Model, x: Floats) -> tuple[str, ...]:
    """A fixed sum has free members, but is itself the same in every draw."""
    nearby = x + 1e-4 * np.random.default_rng(0).standard_normal((4, len(x)))
    return tuple(name for name, values in total_columns(model, nearby).items() if np.ptp(values) > 1e-12)


class AbsorberTarget(Target):
    has_gradient = True
    explorer: AbsorberExplorer

    def __init__(self, likelihood: Likelihood, start: Floats | None = None) -> None:
        """`start` gives other starting values than the model's own."""
        self.likelihood, self.model, self.density = likelihood, likelihood.model, likelihood.density
        self.written = likelihood.start if start is None else start
        self.names = tuple(parameter.name for parameter in self.model.free)
        constants = tuple(parameter.name for parameter in self.model.free if parameter.kind in CONSTANTS)
        self.totals = _varying_totals(self.model, self.written)
        self.headline = constants or self.totals
        self.can_share_gradient = len(likelihood.lines) >= LEAST_SHARED_LINES
        self.clouds = find_clouds(self.model)
        self.twins = relabelling.find_twins(self.clouds, self.density.prior.lower, self.density.prior.upper)

    def fingerprint(self) -> Mapping[str, str]:
        return fingerprint(self.likelihood, self.written)

    def optimise(self, rng: np.random.Generator) -> Floats:
        best = minimise(self.likelihood, self.written, poll=self.poll)
        check_atomic_data(self.likelihood, best)
        return best

    def settle_on(self, start: Floats) -> None:
        self.fit = describe_fit(self.likelihood, start)
        self.start = start
        vars(self).pop("covariance", None)
        # A Gaussian posterior lies one in χ² above its minimum for each parameter; faded components add a little.
        self.highest_plausible_chi2 = self.fit.chi2 + 2 * len(start) + 40
        self.explorer = AbsorberExplorer(self.likelihood, self.clouds, self.fit)
        self.blocks = self.explorer.homes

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
        faintest = np.log10(self.explorer.scales.axes["detection"][: len(self.names)])
        return relabelling.relabelled(self.twins, draws, reference, faintest)

    def label_free(self, draws: Floats) -> dict[str, Floats]:
        return {name: values for name, values in total_columns(self.model, draws).items() if name in self.totals}

    def predictions(self, draws: Floats) -> Floats:
        pixels = self.likelihood.kernel.pixels
        result = np.empty((*draws.shape[:2], len(pixels.model)), np.float32)
        for index in np.ndindex(*draws.shape[:2]):
            self.likelihood.chi2(draws[index])
            result[index] = (pixels.model - pixels.flux) * pixels.inverse_error
        return result

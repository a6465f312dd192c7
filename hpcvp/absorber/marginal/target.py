"""A marginalised absorber as a target for the samplers."""

from collections.abc import Callable, Mapping
from dataclasses import asdict

import numpy as np

from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit
from hpcvp.absorber.marginal import noise
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.absorber.marginal.method import Marginalised
from hpcvp.absorber.marginal.plan import Plan
from hpcvp.absorber.marginal.pool import marginalise
from hpcvp.absorber.marginal.quantities import cloud_counts, noise_parameters, total_columns
from hpcvp.absorber.marginal.start import from_written, without_clouds
from hpcvp.absorber.marginal.sweep import MarginalMoves, Turn
from hpcvp.absorber.model.components import CONSTANTS, total_name
from hpcvp.absorber.target import AbsorberTarget, scaled_residuals
from hpcvp.arrays import Floats
from hpcvp.sampling.descent import Descent
from hpcvp.sampling.digest import digest
from hpcvp.sampling.target import HEADLINE_RHAT, SUPPORTING_ESS, SUPPORTING_RHAT, Quantities, Requirement, Target
from hpcvp.settings import MARGINALISED

COUNT_RHAT, COUNT_ESS = 1.05, 100
NOISE_ROUNDS = 10


class MarginalTarget(Target):
    """Its best fit, `start`, is the written model's, and is in that model's coordinates."""

    auto_method = Marginalised
    misfit_name = "-2 ln L"
    stored_draws = 4096  # each holds the whole pool
    resumed_descent: Descent | None = None
    watch_descent: Callable[[Descent], None] = staticmethod(lambda descent: None)

    def __init__(self, written: AbsorberTarget, assumptions: Assumptions) -> None:
        self.written = written
        self.assumptions = assumptions
        self.marginal = marginalise(written.likelihood, assumptions)
        self.likelihood = self.marginal.likelihood
        self.density = self.likelihood.density
        free = self.likelihood.model.free
        self.names = tuple(parameter.name for parameter in free)
        constants = tuple(parameter.name for parameter in free if parameter.kind in CONSTANTS)
        ions = dict.fromkeys(ion for absorber in self.marginal.absorbers for ion in absorber.ions)
        self.headline = constants or tuple(map(total_name, ions))
        self.monitored = np.array([*range(self.marginal.named), self.marginal.detected])

    def fingerprint(self) -> Mapping[str, str]:
        plain = [absorber.plain_clouds for absorber in self.marginal.absorbers]
        described = [asdict(self.assumptions), plain, self.written.model.broadening, len(self.names)]
        return {**self.written.fingerprint(), MARGINALISED: digest(described)}

    def optimise(self, rng: np.random.Generator) -> Floats:
        self.written.poll = self.poll
        self.written.resumed_descent = self.resumed_descent
        self.written.watch_descent = self.watch_descent
        return self.written.nearest_minimum()

    def settle_on(self, start: Floats) -> None:
        self.start = start
        self.fit = describe_fit(self.written.likelihood, start)
        fitted = self.written.model.with_free_values(self.written.to_users(start))
        self.from_written = from_written(self.marginal, fitted)
        self.cloud_moves = MarginalMoves(self.marginal, self.from_written, Plan())

        # Chains cool under the noise that the written fit leaves, since a hot chain's misfit would pass for noise.
        turn = Turn(self.from_written, np.random.default_rng(0), np.zeros(0))
        for _ in range(NOISE_ROUNDS):
            self.log_likelihood(turn.x)
            self.cloud_moves.update_noise(turn)
        self.from_none = without_clouds(self.marginal, fitted)
        of_noise = self.marginal.noise + np.arange(noise.PARAMETERS * self.cloud_moves.noise.spectra)
        self.from_none[of_noise] = self.from_written[of_noise]

    def first_best(self) -> Floats:
        return np.append(self.from_written, self.log_likelihood(self.from_written))

    def log_likelihood(self, x: Floats) -> float:
        return self.cloud_moves.log_likelihood(np.ascontiguousarray(x))

    def to_users(self, x: Floats) -> Floats:
        return self.likelihood.coordinates.to_users(x)

    def parameters(self, draws: Floats) -> Quantities:
        named = self.marginal.named
        values = np.moveaxis(self.to_users(draws)[..., :named], -1, 0)
        return dict(zip(self.names[:named], values, strict=True)) | noise_parameters(self.marginal, draws)

    def derived(self, draws: Floats) -> Quantities:
        counts = {"clouds": cloud_counts(self.marginal, draws).sum(axis=-1)}
        counts["detected_clouds"] = draws[..., self.marginal.detected]
        return total_columns(self.marginal, draws) | counts | {"chi2": draws[..., self.marginal.chi2]}

    def judged_derived(self, draws: Floats) -> Quantities:
        return total_columns(self.marginal, draws)

    def requirements(self, draws: Floats, log_likelihoods: Floats, target_ess: float) -> list[Requirement]:
        """Beside a constant, a total column that has not mixed is only flagged: saturation can hide any amount."""
        requirements = [Requirement(self.headline_values(draws), HEADLINE_RHAT, target_ess)]
        # In a forest, ln L tells which weak lines have faded, which changes slowly and is no concern of the absorber.
        if 2 * self.marginal.interloper_rows <= len(self.written.model.components):
            misfit = {self.misfit_name: -2 * log_likelihoods}
            requirements.append(Requirement(misfit, SUPPORTING_RHAT, min(SUPPORTING_ESS, target_ess / 2)))
        detected = draws[..., self.marginal.detected]
        if np.ptp(detected):
            requirements.append(Requirement({"detected_clouds": detected}, COUNT_RHAT, min(COUNT_ESS, target_ess / 4)))
        return requirements

    def predictions(self, draws: Floats) -> Floats:
        """Where there are interlopers they stay at the start, and with them the continuum that they trade against."""
        varied = np.ones(len(self.names), bool)
        if self.marginal.interloper_rows:
            own = [self.written.model.components[row] for a in self.marginal.absorbers for row in a.rows]
            names = [name for c in own for name in (*c.own_parameters, c.constant or c.z)]
            varied[: self.marginal.named] = np.isin(self.names[: self.marginal.named], names)
        return scaled_residuals(self.likelihood, draws, varied, self.from_written)

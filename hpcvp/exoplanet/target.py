"""An orbit's posterior as a target. `likelihood` describes the coordinates."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.exoplanet.likelihood import compiled_log_likelihood, packed
from hpcvp.exoplanet.moves import OrbitMoves
from hpcvp.exoplanet.orbit import NAMES, PERIASTRON, PERIOD, PHASE, TURNS, Orbit, Velocities, all_limits
from hpcvp.exoplanet.peaks import Peak, find_peaks
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.density import Density
from hpcvp.sampling.digest import digest
from hpcvp.sampling.prior import new_prior
from hpcvp.sampling.target import Target


class OrbitTarget(Target):
    names = NAMES
    has_gradient = False  # only the optimiser uses it: s and e often lie at zero, where Hamiltonian paths are rejected

    def __init__(self, orbit: Orbit, data: Velocities) -> None:
        self.orbit = orbit
        self.data = data
        self.limits = all_limits(orbit, data)
        self.epoch_days = float(data.time_days.mean())
        self._lead_days = self.epoch_days - data.time_days.min()
        self._packed = packed(data.time_days - self.epoch_days, data.velocity_ms, data.error_ms)
        bounds = np.array(list(self.limits.values()), dtype=float)
        bounds[PERIOD] = np.log(bounds[PERIOD])
        wraps = np.array([name in TURNS for name in NAMES])
        lower, upper = bounds.T.copy()
        address = compiled_log_likelihood().address
        self.density = Density(address, self._packed.ctypes.data, new_prior(lower, upper, periodic=wraps))

    @cached_property
    def peaks(self) -> list[Peak]:
        speed = float(np.median(self.data.error_ms)) / math.sqrt(len(self.data.error_ms))
        share = speed / max(float(self.data.velocity_ms.std()), speed)
        cycles = self.data.span_days / math.exp(
            (self.density.prior.lower[PERIOD] + self.density.prior.upper[PERIOD]) / 2
        )
        scales = np.array([speed, speed, speed, 3 * share, share, share / max(2 * cycles, 1), share / 6])
        return find_peaks(self.density, self.data.time_days - self.epoch_days, self.data, scales)

    def fingerprint(self) -> Mapping[str, str]:
        columns = np.concatenate([self.data.time_days, self.data.velocity_ms, self.data.error_ms])
        limits = {name: [float(lower), float(upper)] for name, (lower, upper) in self.limits.items()}
        return {"priors": digest(limits), "velocities": digest(columns.tobytes())}

    def optimise(self, rng: np.random.Generator) -> Floats:
        return self.peaks[0].x

    def settle_on(self, start: Floats) -> None:
        self.start = start
        self.covariance = self.peaks[0].covariance
        self.moves = OrbitMoves(self, self.peaks)

    def _longitude_less_phase(self, values: Floats) -> Floats:
        return values[..., PERIASTRON] / (2 * np.pi) + self._lead_days / values[..., PERIOD]

    def from_users(self, values: Floats) -> Floats:
        x = values.copy()
        x[..., PHASE] = (values[..., PHASE] + self._longitude_less_phase(values)) % 1
        x[..., PERIOD] = np.log(values[..., PERIOD])
        return x

    def to_users(self, x: Floats) -> Floats:
        """Each angle is cut opposite its circular mean, so that a peak across zero stays in one piece."""
        values = x.copy()
        values[..., PERIOD] = np.exp(x[..., PERIOD])
        values[..., PHASE] -= self._longitude_less_phase(values)
        return unwrapped(self.density, values)

    def users_errors(self, peak: Peak) -> Floats:
        period = math.exp(peak.x[PERIOD])
        slopes = np.eye(len(NAMES))
        slopes[PERIOD, PERIOD] = period
        slopes[PHASE, [PERIASTRON, PERIOD]] = -1 / (2 * np.pi), self._lead_days / period
        return np.sqrt(np.diag(slopes @ peak.covariance @ slopes.T))

    def derived(self, draws: Floats) -> dict[str, Floats]:
        return {"mean_longitude_rad": 2 * np.pi * unwrapped(self.density, draws)[..., PHASE]}

"""An orbit's parameters, its data, and mock data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpcvp.arrays import Floats

# V, s, K, ϖ, e, P and χ
NAMES = ("systemic_ms", "jitter_ms", "amplitude_ms", "periastron_rad", "eccentricity", "period_days", "phase")
SYSTEMIC, JITTER, AMPLITUDE, PERIASTRON, ECCENTRICITY, PERIOD, PHASE = range(len(NAMES))
TURNS = {"periastron_rad": 2 * math.pi, "phase": 1.0}
MOST_ECCENTRICITY = 0.99
SHORTEST_PERIOD_DAYS = 1.1  # just clear of the aliases that nightly observing puts at one day


@dataclass(frozen=True)
class Velocities:
    time_days: Floats
    velocity_ms: Floats
    error_ms: Floats
    notes: tuple[str, ...] = ()  # what the reader assumed

    @property
    def span_days(self) -> float:
        return float(np.ptp(self.time_days))


@dataclass(frozen=True)
class Campaign:
    """Mock observations at random times. Where there are real ones, their times and errors are used."""

    observations: int = 40
    span_days: float = 200.0
    error_ms: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Orbit:
    name: str
    values: Mapping[str, float]  # as written: all of NAMES, or none
    limits: Mapping[str, tuple[float, float]]  # as written; the rest follow from the data
    data: Velocities | None = None
    simulation: Campaign | None = None
    sampler: Mapping[str, Any] = field(default_factory=dict)


def all_limits(orbit: Orbit, data: Velocities) -> dict[str, tuple[float, float]]:
    """The prior is flat between these, in log P and in everything else."""
    low, high = float((data.velocity_ms - data.error_ms).min()), float((data.velocity_ms + data.error_ms).max())
    defaults = {
        "systemic_ms": (low - (high - low) / 2, high + (high - low) / 2),
        "jitter_ms": (0.0, high - low),
        "amplitude_ms": (0.0, 2 * (high - low)),
        "eccentricity": (0.0, MOST_ECCENTRICITY),
        "period_days": (min(SHORTEST_PERIOD_DAYS, data.span_days / 10), 2 * data.span_days),
    }
    limits = defaults | dict(orbit.limits) | {name: (0.0, turn) for name, turn in TURNS.items()}
    return {name: limits[name] for name in NAMES}


def simulated(orbit: Orbit, campaign: Campaign) -> Velocities:
    """The orbit at its own values, plus Gaussian noise of variance σ² + s²."""
    from hpcvp.exoplanet.kepler import velocity_curve

    rng = np.random.default_rng(campaign.seed)
    values = np.array([orbit.values[name] for name in NAMES])
    if orbit.data:
        time_days = orbit.data.time_days
        error_ms = orbit.data.error_ms
    else:
        time_days = np.sort(np.append(0.0, rng.uniform(0, campaign.span_days, campaign.observations - 1))).round(5)
        error_ms = np.ones(len(time_days))
    if campaign.error_ms:
        error_ms = np.full(len(time_days), campaign.error_ms)
    noise = np.hypot(error_ms, values[JITTER]) * rng.standard_normal(len(time_days))
    # Rounded, so that a run begun on one CPU type finds the same data on another.
    return Velocities(time_days, np.round(velocity_curve(values, time_days - time_days.min()) + noise, 6), error_ms)

"""Checking, fitting, simulating and sampling an exoplanet's orbit."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.exoplanet.kepler import velocity_curve
from hpcvp.exoplanet.orbit import JITTER, NAMES, PERIOD, TURNS, Campaign, Orbit, simulated
from hpcvp.exoplanet.target import OrbitTarget
from hpcvp.formats.orbit_config import read_orbit, write_orbit
from hpcvp.formats.velocities import write_velocities

if TYPE_CHECKING:
    from hpcvp.api.running import Problem

Source = Orbit | str | Path
MODEL_FILE, DATA_FILE = "model.toml", "velocities.csv"
MOST_PERIODOGRAM_TERMS = 1e8  # cycles × observations


def _as_written(source: Source) -> Orbit:
    return source if isinstance(source, Orbit) else read_orbit(source)


def load_model(source: Source) -> Orbit:
    """A config that only describes a simulation gets its data here."""
    orbit = _as_written(source)
    if orbit.data is None and orbit.simulation is None:
        raise InputError(f"{orbit.name}: has no data. Give [orbit] a `file`, or add a [simulation] table.")
    return orbit if orbit.data else simulate(orbit)


def target_of(source: Source) -> OrbitTarget:
    orbit = load_model(source)
    assert orbit.data
    target = OrbitTarget(orbit, orbit.data)
    for name, value in orbit.values.items():
        low, high = target.limits[name]
        if name not in TURNS and not low <= value <= high:
            raise InputError(
                f"{orbit.name}: {name} = {value:g} is outside its limits, {low:g} to {high:g}. Set [priors]."
            )
    cycles = orbit.data.span_days / target.limits["period_days"][0]
    if cycles * len(orbit.data.time_days) > MOST_PERIODOGRAM_TERMS:
        raise InputError(
            f"{orbit.name}: the shortest period fits {cycles:.3g} times into the data, which is too many to search. "
            "Check that the times are in days, or raise the lower limit of period_days in [priors]."
        )
    return target


def _described(target: OrbitTarget, values: Floats | None) -> dict[str, Any]:
    orbit, data = target.orbit, target.data
    result = {"kind": "orbit", "name": orbit.name, "simulated": orbit.simulation is not None}
    result |= {"observations": len(data.time_days), "span_days": data.span_days, "free_parameters": len(NAMES)}
    result |= {"limits": target.limits, "notes": list(data.notes), "chi2": None, "log_likelihood": None}
    if values is not None:
        residuals = data.velocity_ms - velocity_curve(values, data.time_days - data.time_days.min())
        result["chi2"] = float(np.sum(residuals**2 / (data.error_ms**2 + values[JITTER] ** 2)))
        result["log_likelihood"] = target.log_likelihood(target.from_users(values))
    return result


def check(source: Source) -> dict[str, Any]:
    """`chi2`, which counts the jitter, and `log_likelihood` are at the written values, if there are any."""
    target = target_of(source)
    values = target.orbit.values
    return _described(target, np.array([values[name] for name in NAMES]) if values else None)


def fit(source: Source) -> dict[str, Any]:
    """The highest peak of the likelihood at any period, with Hessian errors."""
    from hpcvp.results.orbit_findings import NOTABLE_SHARE, peak_shares

    target = target_of(source)
    best, density = target.peaks[0], target.density
    values, errors = target.to_users(best.x), target.users_errors(best)
    at_limit = ~density.prior.periodic & (
        (best.x <= density.prior.lower + 1e-9) | (best.x >= density.prior.upper - 1e-9)
    )
    result = _described(target, values)
    result["parameters"] = {
        name: {"value": value, "error": error, "at_limit": limited}
        for name, value, error, limited in zip(NAMES, values.tolist(), errors.tolist(), at_limit.tolist(), strict=True)
    }
    for peak, share in zip(target.peaks[1:], peak_shares(target)[1:], strict=True):
        if share > NOTABLE_SHARE:
            drop = best.log_likelihood - peak.log_likelihood
            result["notes"].append(f"A period of {math.exp(peak.x[PERIOD]):.5g} d fits too: ln L is {drop:.1f} lower.")
    return result


def simulate(source: Source, out: str | Path | None = None, snr: float | None = None, seed: int | None = None) -> Orbit:
    """The orbit with velocities made from its own values. `snr` is K over the error of one velocity."""
    orbit = _as_written(source)
    if not orbit.values:
        raise InputError(f"{orbit.name}: to simulate, [orbit] needs the true {', '.join(NAMES)}.")
    if (snr is not None and not (0 < snr <= 1e4 and orbit.values["amplitude_ms"])) or (seed or 0) < 0:
        raise InputError(f"{orbit.name}: give --snr between 0 and 10,000, for a K above 0, and a --seed of 0 or more.")
    campaign = orbit.simulation or Campaign()
    campaign = replace(campaign, seed=campaign.seed if seed is None else seed)
    campaign = replace(campaign, error_ms=orbit.values["amplitude_ms"] / snr) if snr else campaign
    data = simulated(orbit, campaign)
    result = replace(orbit, data=data, simulation=campaign)
    if out:
        for name in (MODEL_FILE, DATA_FILE):
            if (Path(out) / name).exists():
                raise InputError(f"{out}: holds a {name} already, which is left as it is. Choose another --out.")
        write_velocities(Path(out) / DATA_FILE, data)
        write_orbit(result, Path(out) / MODEL_FILE, DATA_FILE)
    return result


def orbit_problem(source: Source) -> "Problem":
    from hpcvp.api.running import Problem
    from hpcvp.results.orbit_findings import interpret

    target = target_of(source)
    return Problem(target.orbit.name, target, partial(interpret, target), sampler=target.orbit.sampler)

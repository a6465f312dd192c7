"""What an orbit adds to a result: its rival periods, its undetermined angles, and what its figures need."""

import math
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.exoplanet.orbit import NAMES, PERIASTRON, PERIOD, TURNS
from hpcvp.exoplanet.peaks import same_period
from hpcvp.exoplanet.target import OrbitTarget
from hpcvp.results.assembly import Findings, Sample
from hpcvp.sampling.move_log import MoveLog
from hpcvp.sampling.move_set import UNTUNED

NOTABLE_SHARE = 0.02
LEAST_ALIGNMENT = 0.6  # the mean resultant length of an angle whose sd is one radian
SETTLING_SWEEPS = 60


def peak_shares(target: OrbitTarget) -> Floats:
    """The share of the posterior at each peak, roughly."""
    log_masses = np.array([peak.log_mass for peak in target.peaks])
    masses = np.exp(log_masses - log_masses.max())
    return masses / masses.sum()


def _periods(target: OrbitTarget, sample: Sample) -> list[dict[str, Any]]:
    return [
        {
            "period_days": math.exp(peak.x[PERIOD]),
            "share_of_draws": float(same_period(sample.raw[..., PERIOD], peak.x[PERIOD], target.data).mean()),
            "expected_share": expected,
        }
        for peak, expected in zip(target.peaks, peak_shares(target), strict=True)
    ]


def _sentences(periods: list[dict[str, Any]], sample: Sample) -> list[str]:
    sentences, main = [], max(period["share_of_draws"] for period in periods)
    if main < 1 - NOTABLE_SHARE / 10:  # a distant alias ruins a mean and an sd with very few draws
        shares = [f"{p['share_of_draws']:.1%} near {p['period_days']:.5g} d" for p in periods if p["share_of_draws"]]
        sentences.append(
            f"The draws are not all at one period ({', '.join(shares) or 'none at a peak'}), so do not quote the "
            "means and sds. Narrow the limits of period_days to describe one solution."
        )
    if abs(np.exp(1j * sample.raw[..., PERIASTRON]).mean()) < LEAST_ALIGNMENT:
        sentences.append(
            "periastron_rad and phase spread around the circle, as they do for a nearly circular orbit, so their "
            "means say little. mean_longitude_rad is the angle that the data can fix."
        )
    return sentences


def _objections(periods: list[dict[str, Any]]) -> tuple[str, ...]:
    """Chains that all sit at one alias agree with each other, so no diagnostic of the draws can show this."""
    missed = [p for p in periods if p["expected_share"] > NOTABLE_SHARE and not p["share_of_draws"]]
    listed = ", ".join(f"{period['period_days']:.5g}" for period in missed)
    reason = f"No chain visited the period of {listed} d, which fits about as well or better. Use --method auto."
    return (reason,) if missed else ()


def _settling(target: OrbitTarget) -> Floats:
    """(sweep, parameter): a chain of the orbit's moves from a draw of the prior, cooled as `auto` cools."""
    rng = np.random.default_rng(0)
    x = target.moves.starting_point(rng)
    current, path = target.log_likelihood(x), [x.copy()]
    for power in np.linspace(1, -0.5, SETTLING_SWEEPS).clip(0):
        current = target.moves.sweep(x, current, target.moves.plan.hottest_beta**power, UNTUNED, rng, MoveLog())[0]
        path.append(x.copy())
    return target.to_users(np.array(path))


def interpret(target: OrbitTarget, sample: Sample) -> Findings:
    orbit, data, periods = target.orbit, target.data, _periods(target, sample)
    summary: dict[str, Any] = {"kind": "orbit", "name": orbit.name, "simulated": orbit.simulation is not None}
    summary |= {"observations": len(data.time_days), "periods": periods, "mean_longitude_epoch_days": target.epoch_days}
    summary["findings"] = [*_sentences(periods, sample), *data.notes]
    best = target.to_users(sample.best)
    parameters = {name: {"best_fit": value} for name, value in zip(NAMES, best, strict=True)}
    if orbit.simulation:
        for name, value in orbit.values.items():
            parameters[name]["truth"] = value
    for name, turn in TURNS.items():  # on the same turn as the draws
        mean = sample.parameters[name]["mean"]
        parameters[name] = {key: angle + turn * round((mean - angle) / turn) for key, angle in parameters[name].items()}
    plotted = {"time_days": data.time_days, "velocity_ms": data.velocity_ms, "error_ms": data.error_ms}
    lower, upper = np.array(list(target.limits.values())).T
    priors = {"lower": lower, "upper": upper, "flat_in_log": np.arange(len(NAMES)) == PERIOD}
    plotted |= {"best": best, "settling": _settling(target)}
    return Findings(summary, parameters, plotted, priors=priors, objections=_objections(periods))

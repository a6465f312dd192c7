"""Which clouds the data do not require, found by taking each out of the draws and evaluating χ² again."""

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.clouds import Cloud
from hpcvp.arrays import Floats

REQUIRED_CHI2 = 9.0  # 3σ
PLAINLY_REQUIRED_CHI2 = 100.0
FIRST_LOOK = 4  # draws
ABSENT_LOG_N = 5.0


def _without(cloud: Cloud, x: Floats) -> Floats:
    result = x.copy()
    result[list(cloud.columns.values())] = ABSENT_LOG_N
    return result


def _merged(likelihood: Likelihood, cloud: Cloud, host: Cloud, x: Floats) -> Floats:
    """The host takes the cloud's columns, and the mean and the variance in velocity of the pair."""
    pair = (cloud, host)
    result = _without(cloud, x)
    for ion, index in cloud.columns.items():
        result[host.columns[ion]] = np.log10(10 ** x[index] + 10 ** x[host.columns[ion]])
    weights = [sum(10 ** x[member.columns[ion]] for ion in cloud.columns) for member in pair]
    velocities = x[[cloud.z, host.z]]
    result[host.z] = np.average(velocities, weights=weights)
    b2 = np.exp(2 * x[[cloud.b, host.b]]) + 2 * (velocities - result[host.z]) ** 2
    result[host.b] = np.log(np.average(b2, weights=weights)) / 2
    prior = likelihood.density.prior
    moved = host.coordinates
    result[moved] = np.clip(result[moved], prior.lower[moved], prior.upper[moved])
    return result


def _cost_of_losing(likelihood: Likelihood, clouds: list[Cloud], cloud: Cloud, x: Floats) -> float:
    """The χ² with the cloud gone, or merged into the nearest stronger one that has its ions, whichever is lower."""

    def column(other: Cloud) -> float:
        return sum(10 ** x[other.columns[ion]] for ion in cloud.columns)

    trials = [_without(cloud, x)]
    nearest = sorted(clouds, key=lambda other: abs(x[other.z] - x[cloud.z]))
    for other in nearest:
        if cloud.columns.keys() <= other.columns.keys() and column(other) > column(cloud):
            trials.append(_merged(likelihood, cloud, other, x))
            break
    return min(likelihood.chi2(trial) for trial in trials)


def unneeded_shares(likelihood: Likelihood, clouds: list[Cloud], raw: Floats, labelled: Floats) -> dict[int, float]:
    """By the index of its redshift: the share of draws in which the fit is hardly worse without a cloud.

    `raw` and `labelled` are the same (draw, coordinate), as sampled and with label switching undone.
    """
    chi2 = [likelihood.chi2(x) for x in raw]
    velocities = raw[:, [cloud.z for cloud in clouds]]
    shares = {}
    for cloud in (cloud for cloud in clouds if len(cloud.columns) == len(cloud.rows)):
        costs = []
        for n, x in enumerate(raw):
            sampled = clouds[np.abs(velocities[n] - labelled[n, cloud.z]).argmin()]
            costs.append(_cost_of_losing(likelihood, clouds, sampled, x) - chi2[n])
            if len(costs) == FIRST_LOOK and min(costs) > PLAINLY_REQUIRED_CHI2:
                break
        shares[cloud.z] = float(np.mean(np.array(costs) < REQUIRED_CHI2))
    return shares

"""The orbit's posterior in plain NumPy, sampled by emcee. It shares no code with hpcvp's."""

import emcee
import numpy as np

ANGLES = {3: 2 * np.pi, 6: 1.0}


def eccentric_anomaly(mean_anomaly, e):
    """Newton's method from Danby's starting value."""
    anomaly = mean_anomaly + 0.85 * e * np.sign(np.sin(mean_anomaly))
    for _ in range(100):
        step = (anomaly - e * np.sin(anomaly) - mean_anomaly) / (1 - e * np.cos(anomaly))
        anomaly = anomaly - step
        if np.abs(step).max() < 1e-7:  # convergence is quadratic, so the error left is far smaller
            break
    return anomaly


def velocity(values, days):
    """`values` is (..., [V, s, K, ϖ, e, P, χ])."""
    systemic, _, amplitude, periastron, e, period, phase = np.moveaxis(values, -1, 0)[..., None]
    anomaly = eccentric_anomaly(2 * np.pi * (days / period + phase), e)
    true_anomaly = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(anomaly / 2))
    return systemic + amplitude * (np.cos(true_anomaly + periastron) + e * np.cos(periastron))


def log_likelihood(values, data):
    variance = data.error_ms**2 + values[..., 1, None] ** 2
    residuals = data.velocity_ms - velocity(values, data.time_days - data.time_days.min())
    return -np.sum(residuals**2 / variance + np.log(2 * np.pi * variance), axis=-1) / 2


def emcee_draws(data, limits, centre, steps, vectorize=True, walkers=32, burn_in=500):
    """(walker, step, parameter), from a small ball at `centre`. Each angle is cut opposite its value there."""
    lower, upper = np.array(list(limits.values())).T
    for i, turn in ANGLES.items():
        lower[i], upper[i] = centre[i] - turn / 2, centre[i] + turn / 2

    def log_posterior(values):
        inside = ((values >= lower) & (values <= upper)).all(axis=-1)
        values = np.where(inside[..., None], values, centre)
        return np.where(inside, log_likelihood(values, data) - np.log(values[..., 5]), -np.inf)

    random = np.random.RandomState(0)
    start = np.clip(centre, lower + 0.01, upper - 0.01) + 1e-3 * random.randn(walkers, len(centre))
    sampler = emcee.EnsembleSampler(walkers, len(centre), log_posterior, vectorize=vectorize)
    sampler.run_mcmc(emcee.State(start, random_state=random.get_state()), burn_in + steps)
    return sampler.get_chain(discard=burn_in).swapaxes(0, 1)

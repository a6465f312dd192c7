"""The baseline: a careful NumPy and `wofz` likelihood, sampled by emcee's DEMove.

It is vectorised over lines and samples, prepares all that it can in advance, and takes the fewest samples to a pixel
that bring χ² within 0.5.
It covers the models that it is run on: turbulent ties, and no continuum, zero or shift terms.
"""

import time

import emcee
import numpy as np
from scipy.special import erf, wofz

from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit, minimise
from hpcvp.sampling.diagnostics import autocorrelation_length

C = 299792.458


class NumpyChi2:
    def __init__(self, likelihood, samples):
        self.samples = samples
        model = likelihood.model
        self.to_users = likelihood.coordinates.to_users
        ordered = model.free + [p for p in model.parameters.values() if not p.free]
        index = {p.name: i for i, p in enumerate(ordered)} | {None: -1}
        self.fixed, self.regions = np.array([p.value for p in ordered if not p.free] + [0.0]), []
        for number, (region, pixels) in enumerate(zip(model.regions, likelihood.pixels, strict=True)):
            lines = [
                (model.components[p.row], line)
                for p in likelihood.lines
                if p.region == number
                for line in p.transition.lines
            ]
            where = np.array([[index[c.log_n], index[c.z], index[c.b], index[c.constant]] for c, _ in lines]).T[
                ..., None
            ]
            atomic = np.array(
                [[x.wavelength_a, x.oscillator_strength, x.gamma_per_s, x.sensitivity or 0] for _, x in lines]
            ).T[..., None]
            pixel, width = np.diff(pixels.edges_kms).mean(), region.instrument.sigma_kms * 2**0.5
            reach = int((3 * width + pixel / 2) * samples / pixel)
            offsets = np.arange(-reach, reach + 1) * pixel / samples
            kernel = erf((offsets + pixel / 2) / width) - erf((offsets - pixel / 2) / width)
            v = (
                pixels.edges_kms[0].mean()
                + np.arange(-reach, (len(pixels.flux) - 1) * samples + reach + 1) * pixel / samples
            )
            weights = np.where(pixels.good, 1 / pixels.error, 0)
            self.regions.append(
                (where, atomic, region.lo_a * np.exp(v / C), kernel / kernel.sum(), pixels.flux, weights)
            )

    def __call__(self, x):
        values, chi2 = np.append(self.to_users(x), self.fixed), 0.0
        for where, (rest, f, gamma, q), wavelength, kernel, flux, weights in self.regions:
            log_n, z, b, ppm = values[where]
            centre = 1e8 / (1e8 / rest + q * ((1 + 1e-6 * ppm) ** 2 - 1)) * (1 + z)
            profile = wofz(C / b * (centre / wavelength - 1) + 1e-13j * gamma * rest / (4 * np.pi * b)).real
            tau = (1.497364e-15 * 10**log_n * f * rest / b)[:, 0] @ profile
            modelled = np.convolve(np.exp(-tau), kernel, "valid")[:: self.samples]
            chi2 += np.sum(((flux - modelled) * weights) ** 2)
        return chi2


def cheapest_chi2(likelihood):
    candidates, x = (NumpyChi2(likelihood, samples) for samples in range(1, 9)), likelihood.start
    return next(chi2 for chi2 in candidates if abs(chi2(x) - likelihood.chi2(x)) < 0.5)


def emcee_ess_per_second(likelihood, steps):
    """The smallest ESS per CPU second. Walkers start in equilibrium and no time is spent on burn-in."""
    chi2, lower, upper = cheapest_chi2(likelihood), likelihood.density.prior.lower, likelihood.density.prior.upper
    fit, rng = describe_fit(likelihood, minimise(likelihood, likelihood.start)), np.random.default_rng(0)
    walkers = rng.multivariate_normal(
        fit.x, np.linalg.inv(fit.proposal_precision), max(32, 2 * len(lower) + 2), method="cholesky"
    )
    sampler = emcee.EnsembleSampler(
        len(walkers),
        len(lower),
        lambda x: -chi2(x) / 2 if ((x > lower) & (x < upper)).all() else -np.inf,
        moves=emcee.moves.DEMove(),
    )
    sampler.random_state = np.random.RandomState(0).get_state()
    began = time.process_time()
    sampler.run_mcmc(walkers, steps)
    seconds, draws = time.process_time() - began, sampler.get_chain().swapaxes(0, 1)
    return draws[..., 0].size / autocorrelation_length(draws).max() / seconds

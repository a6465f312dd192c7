"""A slow, finely sampled model that shares no arithmetic with the kernel."""

import numpy as np
from scipy.special import erf, wofz

C = 299792.458


def line_depth(line, wavelength_a, centre_a, column, b_kms):
    u = C / b_kms * (centre_a / wavelength_a - 1)
    a = 1e-13 * line.gamma_per_s * line.wavelength_a / (4 * np.pi * b_kms)
    return 1.497364e-15 * column * line.oscillator_strength * line.wavelength_a / b_kms * wofz(u + 1j * a).real


def moved_by_alpha(line, dalpha):
    return 1e8 / (1e8 / line.wavelength_a + (line.sensitivity or 0) * ((1 + dalpha) ** 2 - 1))


def pixel_response(offset_kms, lo_kms, hi_kms, sigma_kms):
    """How much light of each velocity a Gaussian instrument puts into the pixel from `lo_kms` to `hi_kms`."""
    weights = erf((offset_kms - lo_kms) / sigma_kms / 2**0.5) - erf((offset_kms - hi_kms) / sigma_kms / 2**0.5)
    return weights / weights.sum()


def optical_depth(model, lines, wavelength_a, shift_kms=0.0):
    tau = np.zeros_like(wavelength_a)
    for placed in lines:
        component = model.components[placed.row]
        z, b, column = model.parameters[component.z].value, model.b_kms(component), 10 ** model.log_n(component)
        x = 1e-6 * model.parameters[component.constant].value if component.constant else 0.0
        for line in placed.transition.lines:
            if component.ion.startswith(("H2J", "HDJ")):
                rest = line.wavelength_a * (1 + (line.sensitivity or 0) * x)
            else:
                rest = moved_by_alpha(line, x)
            tau += line_depth(line, wavelength_a, rest * (1 + z) * (1 + shift_kms / C), column, b)
    return tau


def fluxes(likelihood, model=None, step_kms=0.1):
    """The model in each region, for Gaussian instruments, with the pixels and lines that `likelihood` chose."""
    model = model or likelihood.model
    result = []
    for index, (region, pixels) in enumerate(zip(model.regions, likelihood.pixels, strict=True)):
        continuum, slope, zero, shift = (
            model.parameters[name].value if name else default
            for name, default in ((region.continuum, 1), (region.slope, 0), (region.zero, 0), (region.shift, 0))
        )
        sigma, edges = region.instrument.sigma_kms, pixels.edges_kms
        v = np.arange(edges[0, 0] - 8 * sigma, edges[-1, 1] + 8 * sigma, step_kms)
        lines = [placed for placed in likelihood.lines if placed.region == index]
        transmission = np.exp(-optical_depth(model, lines, region.lo_a * np.exp(v / C), shift))
        seen = np.empty(len(edges))
        for i, (lo, hi) in enumerate(edges):
            near = slice(*np.searchsorted(v, [lo - 7 * sigma, hi + 7 * sigma]))
            seen[i] = pixel_response(v[near], lo, hi, sigma) @ transmission[near]
        lever = pixels.wavelength_a / (region.pivot_a or (region.lo_a + region.hi_a) / 2) - 1
        result.append(zero + (1 - zero) * (continuum + slope * lever) * seen)
    return result


def chi2(likelihood, modelled):
    pairs = zip(likelihood.pixels, modelled, strict=True)
    return sum((((p.flux - m)[p.good] / p.error[p.good]) ** 2).sum() for p, m in pairs)

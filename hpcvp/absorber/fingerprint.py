"""Hashes of what defines an absorber's posterior. They ignore paths, comments and file formats.

Stored runs hold these, so what goes into one must not change. A new property of a model gets a key of its own.
"""

from typing import Any

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.atomic_data import Transition
from hpcvp.absorber.model.components import Component, Region
from hpcvp.absorber.model.spectrum import GaussianProfile
from hpcvp.arrays import Floats
from hpcvp.sampling.digest import digest


def _numbers(*values: float | None) -> list[float | None]:
    return [None if value is None else float(value) for value in values]


def _region(region: Region) -> list[Any]:
    profile = region.instrument
    instrument = (
        [profile.sigma_kms] if isinstance(profile, GaussianProfile) else [profile.steps_per_pixel, *profile.weights]
    )
    terms = [[str(term.quantity), term.parameter, float(term.coefficient)] for term in region.terms]
    return [_numbers(region.lo_a, region.hi_a, region.pivot_a), _numbers(*instrument), terms]


def _component(component: Component) -> list[Any]:
    tie = component.broadening
    return [
        [component.ion, component.log_n, component.z, component.b, component.constant, component.switch],
        tie and [tie.given, tie.thermal_fraction, _numbers(tie.reference_mass_u, tie.value)],
        [component.minus, component.scaled_by],
        _numbers(component.region, component.b_floor_kms),
    ]


def _transition(transition: Transition, mass_u: float) -> str:
    lines = [
        _numbers(line.wavelength_a, line.oscillator_strength, line.gamma_per_s, line.sensitivity)
        for line in transition.lines
    ]
    return digest([transition.ion, float(mass_u), lines])


def fingerprint(likelihood: Likelihood, start: Floats) -> dict[str, str]:
    model = likelihood.model
    # Single precision, since the last bits of a simulated or converted spectrum vary with the CPU.
    pixels = [np.array([p.wavelength_a, p.flux, p.error], np.float32)[:, p.good].tobytes() for p in likelihood.pixels]
    transitions = {placed.transition for placed in likelihood.lines}
    structure = [
        [_region(region) for region in model.regions],
        [_component(component) for component in model.components],
        [[p.name, float(p.value)] for p in model.parameters.values() if not p.free],
    ]
    return {
        "data (pixels, errors or masks)": digest(b"".join(pixels)),
        "atomic data": digest(sorted({_transition(t, model.atomic.mass_u(t.ion)) for t in transitions})),
        "model (regions, components, ties or fixed values)": digest(structure),
        "choice of lines": digest([model.line_rule, _numbers(model.everywhere_nf, model.lyman_limit_log_n)]),
        "priors": digest([[p.name, _numbers(p.lower, p.upper, *(p.gaussian or ()))] for p in model.free]),
        "starting values": digest(start.astype(np.float32).tobytes()),
    }

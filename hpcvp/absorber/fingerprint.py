"""Hashes of what defines an absorber's posterior. They ignore paths, comments and file formats."""

import hashlib

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.arrays import Floats


def _digest(content: object) -> str:
    return hashlib.sha256(content if isinstance(content, bytes) else repr(content).encode()).hexdigest()


def fingerprint(likelihood: Likelihood, start: Floats) -> dict[str, str]:
    model = likelihood.model
    # Single precision, since the last bits of a simulated or converted spectrum vary with the CPU.
    pixels = [np.array([p.wavelength_a, p.flux, p.error], np.float32)[:, p.good].tobytes() for p in likelihood.pixels]
    regions = [
        (r.lo_a, r.hi_a, r.continuum, r.slope, r.pivot_a, r.zero, r.shift, vars(r.instrument) | {"path": None})
        for r in model.regions
    ]
    fixed = [(p.name, p.value) for p in model.parameters.values() if not p.free]
    return {
        "data (pixels, errors or masks)": _digest(b"".join(pixels)),
        "atomic data": _digest(
            sorted({repr((p.transition, model.atomic.mass_u(p.transition.ion))) for p in likelihood.lines})
        ),
        "model (regions, components, ties or fixed values)": _digest((regions, model.components, fixed)),
        "choice of lines": _digest((model.line_rule, float(model.everywhere_nf), float(model.lyman_limit_log_n))),
        "priors": _digest([(p.name, p.lower, p.upper, p.gaussian) for p in model.free]),
        "starting values": _digest(start.astype(np.float32).tobytes()),
    }

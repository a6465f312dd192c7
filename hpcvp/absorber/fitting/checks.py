"""Faults of a model that would give a wrong constant with no sign of it."""

from collections import defaultdict

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.atomic_data import C_KMS, COARSEST_WAVELENGTH_KMS, Transition, is_molecule
from hpcvp.absorber.model.components import CONSTANTS, Kind, constant_kind
from hpcvp.absorber.model.line_selection import VISIBLE_TAU, Placed
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.symbols import SYMBOLS

UNKNOWN_MOTION_KMS = 0.3  # what 10 ppm does to a very sensitive line
HARMLESS_SIGMAS = 0.25


def _is_constrained(likelihood: Likelihood, visible: list[Placed], constant: str) -> bool:
    """Whether redshifts, and region shifts with flat priors, could not undo the lines' motion with the constant."""
    model = likelihood.model
    loose = {p.name for p in model.free if not (p.kind == Kind.SHIFT and p.gaussian)}
    edges = defaultdict(list)
    for placed in visible:
        component = model.components[placed.row]
        ends = [n if n and n in loose else "" for n in (component.z, model.regions[placed.region].shift)]
        motion = placed.transition.shift_kms()[0] if component.constant == constant else 0.0
        edges[ends[0]].append((ends[1], motion))
        edges[ends[1]].append((ends[0], -motion))
    undoing: dict[str, float] = {}
    for first in list(edges):
        waiting = [] if first in undoing else [(first, 0.0)]
        while waiting:
            name, velocity = waiting.pop()
            if name not in undoing:
                undoing[name] = velocity
                waiting += [(other, velocity + motion) for other, motion in edges[name]]
            elif abs(undoing[name] - velocity) > 1e-6:
                return True
    return False


def _worst_bias(likelihood: Likelihood, x: Floats, transition: Transition, doubt_kms: float) -> float:
    """The most that misplacing a transition could move any parameter, in units of its error: √Δχ²."""
    lines = likelihood.kernel.tables.lines
    chosen = [placed.transition is transition for placed in likelihood.lines]
    origins = lines["origin"].copy()
    before = likelihood.fluxes(x)
    lines["origin"][chosen] += doubt_kms
    after = likelihood.fluxes(x)
    lines["origin"] = origins
    changes = zip(before, after, likelihood.pixels, strict=True)
    return float(np.sqrt(sum(np.sum(((a - b)[p.good] / p.error[p.good]) ** 2) for a, b, p in changes)))


def _check_transition(likelihood: Likelihood, x: Floats, placed: Placed, symbol: str) -> None:
    """Poor data are harmless in a line too weak to pull the fit, such as Cr II 2026 beside Zn II."""
    model = likelihood.model
    transition = placed.transition
    step_kms = C_KMS * max(line.wavelength_step_a for line in transition.lines) / transition.wavelength_a
    if transition.sensitivity is None:
        coefficient = "K" if is_molecule(transition.ion) else "q"
        doubt_kms = UNKNOWN_MOTION_KMS
        fault = f"it no {coefficient} coefficient. Add one to the atomic data (0 counts)"
    elif step_kms > COARSEST_WAVELENGTH_KMS:
        doubt_kms = step_kms / 2
        fault = f"its wavelength only to {1000 * step_kms:.0f} m/s. Use a laboratory value with more digits"
    else:
        return
    if _worst_bias(likelihood, x, transition, doubt_kms) > HARMLESS_SIGMAS:
        raise InputError(
            f"{model.name}: {transition.name} in region {placed.region + 1} is tied to {symbol}, but "
            f"{model.atomic.origin} gives {fault}, mask it, drop the region, or free that ion from the constant. "
            f"In a config, {constant_kind(transition.ion)} = false frees every ion, and constant = false in its log_n "
            "frees one; in a VPFIT model, give its fourth variable the value 0 and a label such as SE."
        )


def check_atomic_data(likelihood: Likelihood, x: Floats) -> None:
    """At the written values, and again at the best fit, in which a faint line may have grown."""
    model = likelihood.model
    lines = sorted((p for p in likelihood.lines if not p.transition.is_lyman_limit), key=lambda placed: placed.tau)
    for constant in (parameter for parameter in model.free if parameter.kind in CONSTANTS):
        tied = {p.transition: p for p in lines if model.components[p.row].constant == constant.name}
        for placed in tied.values():
            _check_transition(likelihood, x, placed, SYMBOLS[constant.kind])


def validate(likelihood: Likelihood) -> None:
    model = likelihood.model
    if not np.isfinite(likelihood.chi2(likelihood.start)):
        raise InputError(
            f"{model.name}: χ² is not finite at the written values. Check that each summed total exceeds its members."
        )
    check_atomic_data(likelihood, likelihood.start)
    visible = [
        placed for placed in likelihood.lines if placed.tau > VISIBLE_TAU and not placed.transition.is_lyman_limit
    ]
    for constant in (parameter for parameter in model.free if parameter.kind in CONSTANTS):
        symbol = SYMBOLS[constant.kind]
        if not _is_constrained(likelihood, visible, constant.name):
            raise InputError(
                f"{model.name}: no transition constrains {symbol} ({constant.name}). "
                "That takes two visible transitions of different sensitivity that share a redshift "
                "and are not freed by region shifts. Add one, or fix the constant "
                f"({constant.kind} = false in a config)."
            )


def left_out_lines(likelihood: Likelihood) -> list[str]:
    """Sentences on the lines that VPFIT's rule leaves out though they would absorb visibly."""
    worst: dict[tuple[str, int], Placed] = {}
    for placed in sorted(likelihood.left_out, key=lambda placed: placed.tau):
        worst[placed.transition.name, placed.region] = placed
    return [
        f"{name} of component {placed.row + 1} is left out of region {region + 1} by VPFIT's rule, "
        f"but would absorb there (τ about {placed.tau:.2g})."
        for (name, region), placed in reversed(worst.items())
    ]

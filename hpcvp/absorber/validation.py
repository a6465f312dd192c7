"""Faults of a model that would give a wrong constant with no sign of it."""

from collections import defaultdict

import numpy as np

from hpcvp.absorber.atomic import C_KMS, is_molecule
from hpcvp.absorber.likelihood import Likelihood
from hpcvp.absorber.model import CONSTANTS, Kind
from hpcvp.absorber.selection import Placed
from hpcvp.errors import InputError

VISIBLE_TAU = 1e-3
COARSEST_WAVELENGTH_KMS = 0.1  # 1 ppm moves an iron line by 0.02 km/s
SYMBOLS = {Kind.DALPHA: "Δα/α", Kind.DMU: "Δμ/μ"}


def _is_constrained(likelihood: Likelihood, visible: list[Placed], constant: str) -> bool:
    """Whether free redshifts and region shifts together could not undo the lines' motion with the constant."""
    model = likelihood.model
    edges = defaultdict(list)
    for placed in visible:
        component = model.components[placed.row]
        ends = [n if n and model.parameters[n].free else "" for n in (component.z, model.regions[placed.region].shift)]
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


def _check_atomic_data(likelihood: Likelihood, placed: Placed, symbol: str) -> None:
    model, transition = likelihood.model, placed.transition
    where = (
        f"{model.name}: {transition.name} in region {placed.region + 1} is tied to {symbol}, but {model.atomic.origin}"
    )
    fix = "mask it, drop the region, or free that ion from the constant"
    if transition.sensitivity is None:
        coefficient = "K" if is_molecule(transition.ion) else "q"
        raise InputError(
            f"{where} gives it no {coefficient} coefficient. Add one to the atomic data (0 counts), {fix}."
        )
    step_kms = C_KMS * max(line.wavelength_step_a for line in transition.lines) / transition.wavelength_a
    if step_kms > COARSEST_WAVELENGTH_KMS:
        raise InputError(
            f"{where} gives its wavelength only to {1000 * step_kms:.0f} m/s. "
            f"Use a laboratory value with more digits, {fix}."
        )


def validate(likelihood: Likelihood) -> None:
    model = likelihood.model
    if not np.isfinite(likelihood.chi2(likelihood.start)):
        raise InputError(
            f"{model.name}: χ² is not finite at the written values. Check that each summed total exceeds its members."
        )
    visible = [
        placed for placed in likelihood.lines if placed.tau > VISIBLE_TAU and not placed.transition.is_lyman_limit
    ]
    for constant in (parameter for parameter in model.free if parameter.kind in CONSTANTS):
        symbol = SYMBOLS[constant.kind]
        for placed in visible:
            if model.components[placed.row].constant == constant.name:
                _check_atomic_data(likelihood, placed, symbol)
        if not _is_constrained(likelihood, visible, constant.name):
            raise InputError(
                f"{model.name}: no transition constrains {symbol} ({constant.name}). "
                "That takes two visible transitions "
                "of different sensitivity that share a redshift and are not freed by region shifts. "
                "Add one, or fix the constant."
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

"""Cheaper stand-ins for a transition's isotopic structure, for lines too broad or too weak to show all of it."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS, Transition
from hpcvp.arrays import Floats


@dataclass(frozen=True)
class Rule:
    offsets_kms: Floats  # from the transition's mean wavelength
    shares: Floats
    order: int = 0
    error: float = 0.0  # in flux: about this·min(τ0, 1)/b^order
    widening_kms2: float = 0.0  # added to b²


@cache
def rules(transition: Transition) -> list[Rule]:
    """From the cheapest to the exact one: a single widened line, then Gaussian quadratures of the structure."""
    offsets = C_KMS * np.log([line.wavelength_a / transition.wavelength_a for line in transition.lines])
    shares = np.array([line.oscillator_strength for line in transition.lines]) / transition.oscillator_strength
    exact = Rule(offsets, shares)
    if len(np.unique(offsets)) == 1:
        return [exact]
    mean = shares @ offsets
    variance, third, fourth = (shares @ (offsets - mean) ** k for k in (2, 3, 4))
    # The fourth cumulant is counted as if b were 1 km/s, for structure that happens to be symmetric.
    error = 0.65 * abs(third) + 0.5 * abs(fourth - 3 * variance**2) / max(1.0, math.sqrt(variance))
    found = [Rule(np.array([mean]), np.ones(1), 3, error, 2 * variance)]
    for count in range(2, min(len(np.unique(offsets)), 5)):
        basis, triangle = np.linalg.qr(np.sqrt(shares)[:, None] * np.vander(offsets, count + 1, increasing=True))
        nodes, vectors = np.linalg.eigh(basis[:, :count].T @ (offsets[:, None] * basis[:, :count]))
        found.append(Rule(nodes, vectors[0] ** 2, 2 * count, triangle[count, count] ** 2 / math.factorial(count)))
    return [*found, exact]

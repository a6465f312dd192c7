"""Gibbs steps for what an absorber's clouds have in common. Their priors are these:

    a knot's expected count     exponential, with mean `clouds_per_knot`
    the median of ln b          normal
    an ion's offset and trend   normal, each knot by itself; the lead ion's are fixed
    an ion's scatter²           scaled inverse χ²

Student's t is a normal whose precision has a gamma distribution. Given those precisions, every step is conjugate.
"""

import math

import numpy as np

from hpcvp.absorber.kernel import partial_update
from hpcvp.absorber.kernel.partial_update import Workspace
from hpcvp.absorber.marginal.slots import list_slots
from hpcvp.absorber.population import (
    COLUMNS,
    LN_B,
    VELOCITY,
    Populations,
    between_knots,
    expected_column,
    knot_below,
    knot_mass,
)
from hpcvp.arrays import Floats, Ints, Record
from hpcvp.jit.compiling import compiled, helper, inlined, runtime_constants
from hpcvp.sampling.move_info import MoveInfo

SHIFT_DEX = 0.3
(EVERY_KNOT,) = runtime_constants(-1)
EXCESS, PRECISION, POSITION = range(3)  # rows of the work array, which has a column for each cloud


@inlined
def _gaussian(weighted_sum: float, precision: float, rng: np.random.Generator) -> float:
    return weighted_sum / precision + rng.standard_normal() / math.sqrt(precision)


@helper
def _draw_counts(population: Record, values: Floats, firsts: Ints, owned: Floats, rng: np.random.Generator) -> None:
    """Give each cloud to one of the two knots beside it, by their shares of its intensity."""
    for knot in range(population.knots):
        owned[knot] = 0.0
    for first in firsts:
        knot, share = knot_below(population, values[first + VELOCITY])
        above = share * values[population.counts + knot + 1] / between_knots(values, population.counts, knot, share)
        owned[knot + 1 if rng.random() < above else knot] += 1
    for knot in range(population.knots):
        rate = 1 / population.clouds_per_knot + knot_mass(population, knot)
        values[population.counts + knot] = rng.standard_gamma(1 + owned[knot]) / rate


@helper
def _draw_median_width(population: Record, values: Floats, firsts: Ints, rng: np.random.Generator) -> None:
    precision = population.ln_b_median_sd**-2
    weighted_sum = precision * population.ln_b_centre
    for first in firsts:
        precision += population.ln_b_sd**-2
        weighted_sum += values[first + LN_B] / population.ln_b_sd**2
    values[population.ln_b_median] = _gaussian(weighted_sum, precision, rng)


@helper
def _draw_term(
    values: Floats, i: int, mean: float, sd: float, knot: int, work: Floats, rng: np.random.Generator
) -> None:
    """One linear term of the expected columns: the trend at a knot, or the offset, which is that at EVERY_KNOT."""
    precision = sd**-2
    weighted_sum = (mean - values[i]) * precision
    for n in range(work.shape[1]):
        lever = 1.0 if knot == EVERY_KNOT else max(1 - abs(work[POSITION, n] - knot), 0.0)
        precision += work[PRECISION, n] * lever**2
        weighted_sum += work[PRECISION, n] * lever * work[EXCESS, n]
    change = _gaussian(weighted_sum, precision, rng)
    values[i] += change
    for n in range(work.shape[1]):
        work[EXCESS, n] -= change * (1.0 if knot == EVERY_KNOT else max(1 - abs(work[POSITION, n] - knot), 0.0))


@helper
def _draw_ratios(
    population: Record, ion: Record, k: int, values: Floats, firsts: Ints, work: Floats, rng: np.random.Generator
) -> None:
    degrees = population.tail_degrees
    scatter = values[ion.scatter]
    for n, first in enumerate(firsts):
        knot, share = knot_below(population, values[first + VELOCITY])
        work[POSITION, n] = knot + share
        work[EXCESS, n] = values[first + COLUMNS + k] - expected_column(ion, values, first, knot, share)
        work[PRECISION, n] = 2 * rng.standard_gamma((degrees + 1) / 2) / (degrees * scatter**2 + work[EXCESS, n] ** 2)
    if ion.offset_sd:
        _draw_term(values, ion.offset, ion.offset_mean, ion.offset_sd, EVERY_KNOT, work, rng)
        for knot in range(population.knots):
            _draw_term(values, ion.trend + knot, 0.0, population.trend_dex, knot, work, rng)
    squares = population.scatter_degrees * population.scatter_dex**2
    for n in range(len(firsts)):
        squares += work[PRECISION, n] * (scatter * work[EXCESS, n]) ** 2
    values[ion.scatter] = math.sqrt(squares / (2 * rng.standard_gamma((population.scatter_degrees + len(firsts)) / 2)))


@helper
def _shift_ion(
    workspace: Workspace, pool: Populations, k: int, present: Ints, x: Floats, beta: float, rng: np.random.Generator
) -> bool:
    """Move an offset with all its ion's columns. Gibbs steps alone would crawl where the ion is hardly seen."""
    kernel, density, edit = workspace
    values = kernel.tables.values
    ion = pool.ions[pool.populations[pool.slots[present[0]].population].first_ion + k]
    shift = SHIFT_DEX * rng.standard_normal()
    values[ion.offset] += shift
    gain = ((x[ion.offset] - ion.offset_mean) ** 2 - (values[ion.offset] - ion.offset_mean) ** 2) / ion.offset_sd**2 / 2
    is_possible = True
    for slot in present:
        i = pool.slots[slot].first + COLUMNS + k
        values[i] += shift
        is_possible &= density.prior.lower[i] <= values[i] <= density.prior.upper[i]
        partial_update.include(kernel, edit, pool.slots[slot].first_row + k)
    accepted = is_possible and partial_update.is_accepted(kernel, edit, gain, beta, rng)
    for i in range(len(x)):
        x[i] = values[i] = values[i] if accepted else x[i]
    partial_update.close(kernel, edit, accepted)
    return accepted


@compiled
def step(
    workspace: Workspace, pool: Populations, index: int, x: Floats, beta: float, rng: np.random.Generator
) -> MoveInfo:
    """Update one population's hyperparameters in `x`. Reports the shifts of whole ions."""
    population = pool.populations[index]
    values = workspace.kernel.tables.values
    present = np.empty(len(pool.slots), np.int64)
    count, _ = list_slots(pool, population, x, present)
    firsts = np.empty(count, np.int64)
    for n in range(count):
        firsts[n] = pool.slots[present[n]].first
    work = np.empty((POSITION + 1, count))

    _draw_counts(population, values, firsts, np.empty(population.knots), rng)
    _draw_median_width(population, values, firsts, rng)
    for k in range(population.ions):
        _draw_ratios(population, pool.ions[population.first_ion + k], k, values, firsts, work, rng)
    for i in range(len(x)):
        x[i] = values[i]

    tried = accepted = 0.0
    for k in range(population.ions):
        if count and pool.ions[population.first_ion + k].offset_sd:
            tried += 1
            accepted += _shift_ion(workspace, pool, k, present[:count], x, beta, rng)
    return MoveInfo(tried, accepted, 0.0)

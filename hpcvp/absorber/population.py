"""The prior of an absorber's clouds, whose number is not known.

Clouds are a Poisson process. Its intensity is the product of these normalised densities, times the expected count:

    velocity            follows `counts`, the expected number at each knot, linearly between knots
    ln b                normal about the absorber's median
    thermal share       uniform
    amplitude a         Gumbel: in N, a power law that turns over where clouds become hard to detect
    log N of each ion   a + offset + trend(velocity) + scatter × Student's t

The counts, the median, the offsets, the trends and the scatters are hyperparameters. Like the clouds, they are among
the kernel's values, and the records here hold their indices. A cloud lives in a slot of a fixed pool.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.records import record_type
from hpcvp.arrays import Floats, Record, Records
from hpcvp.jit.compiling import helper, inlined

# A slot's values, from its first. Each ion's log N follows from COLUMNS on.
SWITCH, VELOCITY, LN_B, FRACTION, AMPLITUDE, COLUMNS = range(6)

# `counts` and `ln_b_median` index the values. The floats from `clouds_per_knot` on are those of `PopulationPrior`.
POPULATION = record_type(
    ints="first_slot stop_slot first_ion ions knots counts ln_b_median",
    floats="lo_kms knot_kms t_log_norm clouds_per_knot ln_b_centre ln_b_median_sd ln_b_sd amplitude_dex "
    "trend_dex scatter_dex scatter_degrees tail_degrees",
)
# `offset`, `scatter` and `trend` index the values. The lead ion has no trend, and an `offset_sd` of 0.
# `detection` is the N of a typical cloud with a signal-to-noise ratio of 1.
ION = record_type(ints="offset scatter trend", floats="offset_mean offset_sd detection")
SLOT = record_type(ints="population first first_row")


class Populations(NamedTuple):
    populations: Records
    ions: Records
    slots: Records


NO_POPULATIONS = Populations(np.zeros(0, POPULATION), np.zeros(0, ION), np.zeros(0, SLOT))


@inlined
def knot_below(population: Record, velocity: float) -> tuple[int, float]:
    """The knot, and the share of the way from it to the next."""
    position = (velocity - population.lo_kms) / population.knot_kms
    knot = min(max(int(position), 0), population.knots - 2)
    return knot, position - knot


@inlined
def between_knots(values: Floats, first: int, knot: int, share: float) -> float:
    return values[first + knot] + share * (values[first + knot + 1] - values[first + knot])


@inlined
def knot_mass(population: Record, knot: int) -> float:
    """The share of a knot's triangle that lies inside the absorber."""
    return 0.5 if knot == 0 or knot == population.knots - 1 else 1.0


@inlined
def expected_count(population: Record, values: Floats) -> float:
    count = 0.0
    for knot in range(population.knots):
        count += knot_mass(population, knot) * values[population.counts + knot]
    return count


@inlined
def expected_column(ion: Record, values: Floats, first: int, knot: int, share: float) -> float:
    return values[first + AMPLITUDE] + values[ion.offset] + between_knots(values, ion.trend, knot, share)


@helper
def log_intensity(pool: Populations, slot: int, values: Floats) -> float:
    """Of one cloud that is inside its limits."""
    first = pool.slots[slot].first
    population = pool.populations[pool.slots[slot].population]
    knot, share = knot_below(population, values[first + VELOCITY])
    result = math.log(between_knots(values, population.counts, knot, share) / population.knot_kms)

    width = (values[first + LN_B] - values[population.ln_b_median]) / population.ln_b_sd
    result -= width**2 / 2 + math.log(population.ln_b_sd * math.sqrt(2 * math.pi))

    amplitude = values[first + AMPLITUDE] / population.amplitude_dex
    result -= amplitude + math.exp(-amplitude) + math.log(population.amplitude_dex)

    degrees = population.tail_degrees
    for k in range(population.ions):
        ion = pool.ions[population.first_ion + k]
        t = (values[first + COLUMNS + k] - expected_column(ion, values, first, knot, share)) / values[ion.scatter]
        result += population.t_log_norm - math.log(values[ion.scatter]) - (degrees + 1) / 2 * math.log1p(t**2 / degrees)
    return result


@inlined
def fill_slopes(pool: Populations, slot: int, values: Floats, slopes: Floats) -> None:
    """The slopes of `log_intensity` by the cloud's own values."""
    first = pool.slots[slot].first
    population = pool.populations[pool.slots[slot].population]
    knot, share = knot_below(population, values[first + VELOCITY])
    rise = values[population.counts + knot + 1] - values[population.counts + knot]
    by_share = rise / between_knots(values, population.counts, knot, share)
    by_amplitude = (math.exp(-values[first + AMPLITUDE] / population.amplitude_dex) - 1) / population.amplitude_dex
    degrees = population.tail_degrees
    for k in range(population.ions):
        ion = pool.ions[population.first_ion + k]
        excess = values[first + COLUMNS + k] - expected_column(ion, values, first, knot, share)
        by_expected = (degrees + 1) * excess / (degrees * values[ion.scatter] ** 2 + excess**2)
        slopes[first + COLUMNS + k] = -by_expected
        by_amplitude += by_expected
        by_share += by_expected * (values[ion.trend + knot + 1] - values[ion.trend + knot])
    slopes[first + VELOCITY] = by_share / population.knot_kms
    slopes[first + LN_B] = (values[population.ln_b_median] - values[first + LN_B]) / population.ln_b_sd**2
    slopes[first + AMPLITUDE] = by_amplitude


@helper
def draw_cloud(pool: Populations, slot: int, values: Floats, rng: np.random.Generator) -> None:
    """Fill a slot from the intensity. The cloud may lie outside its limits."""
    first = pool.slots[slot].first
    population = pool.populations[pool.slots[slot].population]
    remaining = rng.random() * expected_count(population, values)
    centre = 0
    while centre < population.knots - 1:
        remaining -= knot_mass(population, centre) * values[population.counts + centre]
        if remaining < 0:
            break
        centre += 1
    last = population.knots - 1
    position = last - abs(last - abs(centre + rng.random() - rng.random()))  # a triangle, folded at the two ends
    values[first + SWITCH] = 1.0
    values[first + VELOCITY] = population.lo_kms + position * population.knot_kms
    values[first + LN_B] = values[population.ln_b_median] + population.ln_b_sd * rng.standard_normal()
    values[first + FRACTION] = rng.random()
    values[first + AMPLITUDE] = -population.amplitude_dex * math.log(rng.standard_exponential())
    knot, share = knot_below(population, values[first + VELOCITY])
    for k in range(population.ions):
        ion = pool.ions[population.first_ion + k]
        excess = values[ion.scatter] * rng.standard_t(population.tail_degrees)
        values[first + COLUMNS + k] = expected_column(ion, values, first, knot, share) + excess

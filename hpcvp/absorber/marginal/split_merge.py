"""Split one cloud in two, or merge two, keeping each ion's column and the profile's first two moments.

After Richardson & Green (1997, JRSS B 59, 731). A host splits into A and B by these random numbers:

    l, lᵢ   the logits of B's share of the amplitude, and of each ion's column. Each pair has the Jacobian 1/ln 10.
    t       sets v_B - v_A = t·b/√(2w(1 - w)), where w is B's share of the signal and b is the host's. The weighted
            mean of the velocities stays. The Jacobian is b/√(2w(1 - w)).
    ρ       ln(b_B/b_A). The variance stays: (1 - w)·b_A² + w·b_B² = (1 - t²)·b². The Jacobian is 1/(1 - t²).
    e       the difference of the thermal shares, uniform over what keeps both within 0 to 1 and their mean as it was.

w depends only on the columns, so the map is triangular and its Jacobian J is the product of those. The numbers have a
density q that is even, and negating them all exchanges A and B, so the pair is reached in two ways. A split picks its
host by strength, with a chance H. A merge picks a cloud likewise and then a partner by nearness, and so the pair, in
either order, with a chance P. With the prior's intensity λ, a split is accepted with the likelihood ratio times

    λ(A)·λ(B)/λ(host) × P·J/(2q·H),

and a merge with the inverse.
"""

import math

import numpy as np

from hpcvp.absorber.kernel.line_shapes import LN10
from hpcvp.absorber.kernel.partial_update import Workspace
from hpcvp.absorber.marginal.slots import NO_SLOT, is_inside, list_slots, settle
from hpcvp.absorber.population import (
    AMPLITUDE,
    COLUMNS,
    FRACTION,
    LN_B,
    SWITCH,
    VELOCITY,
    Populations,
    log_intensity,
)
from hpcvp.arrays import Floats, Ints, Record
from hpcvp.jit.compiling import compiled, helper, inlined
from hpcvp.sampling.move_info import MoveInfo

LOGIT_SD = 1.8
# Equally likely sets of standard deviations: of t, of ρ, and of lᵢ - l in units of the ion's scatter.
SPREADS = ((0.12, 0.15, 0.7), (0.3, 0.3, 1.2), (0.5, 0.55, 1.5))
SATURATED_SNR = 100.0  # an ion's weight in w stops growing at about this signal-to-noise ratio


@inlined
def _normal(x: float, sd: float) -> float:
    return math.exp(-0.5 * (x / sd) ** 2) / (sd * math.sqrt(2 * math.pi))


@inlined
def _log_sum(first: float, second: float) -> float:
    return first + math.log10(1 + 10.0 ** (second - first))


@inlined
def _divide(values: Floats, a: int, b: int, logit: float) -> None:
    """Share out the logarithm at index a between a and b."""
    values[a] -= math.log10(1 + math.exp(logit))
    values[b] = values[a] + logit / LN10


@helper
def _signal_share(pool: Populations, population: Record, values: Floats, a: int, b: int) -> float:
    """w, for the clouds whose values begin at a and b."""
    own = whole = 0.0
    for k in range(population.ions):
        of_b = math.exp(LN10 * values[b + COLUMNS + k])
        both = math.exp(LN10 * values[a + COLUMNS + k]) + of_b
        weight = 1 / (pool.ions[population.first_ion + k].detection + both / SATURATED_SNR)
        own += weight * of_b
        whole += weight * both
    return own / whole


@inlined
def _fraction_range(mean: float, share: float) -> tuple[float, float]:
    """The limits of e."""
    return -min(mean / (1 - share), (1 - mean) / share), min(mean / share, (1 - mean) / (1 - share))


@helper
def _split(pool: Populations, population: Record, values: Floats, a: int, b: int, rng: np.random.Generator) -> bool:
    """Divide the cloud at a between a and b. False if that is impossible."""
    t_sd, ratio_sd, scatters = SPREADS[int(rng.random() * len(SPREADS))]
    t = t_sd * rng.standard_normal()
    if abs(t) >= 1:
        return False
    logit = LOGIT_SD * rng.standard_normal()
    _divide(values, a + AMPLITUDE, b + AMPLITUDE, logit)
    for k in range(population.ions):
        sd = scatters * LN10 * values[pool.ions[population.first_ion + k].scatter]
        _divide(values, a + COLUMNS + k, b + COLUMNS + k, logit + sd * rng.standard_normal())
    share = _signal_share(pool, population, values, a, b)

    distance = t * math.exp(values[a + LN_B]) / math.sqrt(2 * share * (1 - share))
    values[a + VELOCITY] -= share * distance
    values[b + VELOCITY] = values[a + VELOCITY] + distance

    ln_ratio = ratio_sd * rng.standard_normal()
    values[a + LN_B] += 0.5 * math.log((1 - t**2) / (1 - share + share * math.exp(2 * ln_ratio)))
    values[b + LN_B] = values[a + LN_B] + ln_ratio

    least, most = _fraction_range(values[a + FRACTION], share)
    difference = least + rng.random() * (most - least)
    values[a + FRACTION] -= share * difference
    values[b + FRACTION] = values[a + FRACTION] + difference
    values[b + SWITCH] = 1.0
    return True


@helper
def _merge(pool: Populations, population: Record, pair: Floats, a: int, b: int, merged: Floats) -> float:
    """Write the host of the clouds at a and b in `pair` to a in `merged`, another array. Returns ln(J/2q)."""
    share = _signal_share(pool, population, pair, a, b)
    distance = pair[b + VELOCITY] - pair[a + VELOCITY]
    spread = 2 * share * (1 - share)
    b2 = (1 - share) * math.exp(2 * pair[a + LN_B]) + share * math.exp(2 * pair[b + LN_B]) + spread * distance**2
    merged[a + VELOCITY] = pair[a + VELOCITY] + share * distance
    merged[a + LN_B] = 0.5 * math.log(b2)
    merged[a + FRACTION] = pair[a + FRACTION] + share * (pair[b + FRACTION] - pair[a + FRACTION])
    for k in range(AMPLITUDE, COLUMNS + population.ions):
        merged[a + k] = _log_sum(pair[a + k], pair[b + k])

    t = distance * math.sqrt(spread / b2)
    logit = LN10 * (pair[b + AMPLITUDE] - pair[a + AMPLITUDE])
    density = 0.0
    for t_sd, ratio_sd, scatters in SPREADS:
        term = _normal(t, t_sd) * _normal(pair[b + LN_B] - pair[a + LN_B], ratio_sd) / len(SPREADS)
        for k in range(population.ions):
            sd = scatters * LN10 * pair[pool.ions[population.first_ion + k].scatter]
            term *= _normal(LN10 * (pair[b + COLUMNS + k] - pair[a + COLUMNS + k]) - logit, sd)
        density += term
    least, most = _fraction_range(merged[a + FRACTION], share)
    density *= _normal(logit, LOGIT_SD) / (most - least)
    jacobian = math.sqrt(b2 / spread) / (1 - t**2) / LN10 ** (1 + population.ions)
    return math.log(jacobian / (2 * density))


@inlined
def _strength(pool: Populations, values: Floats, slot: int) -> float:
    """Births and deaths serve the faint clouds, so the strong ones are picked more often."""
    return max(values[pool.slots[slot].first + AMPLITUDE] + 0.3, 0.15)


@helper
def _summed_strength(pool: Populations, values: Floats, present: Ints) -> float:
    result = 0.0
    for slot in present:
        result += _strength(pool, values, slot)
    return result


@helper
def _pick_cloud(pool: Populations, values: Floats, present: Ints, uniform: float) -> int:
    remaining = uniform * _summed_strength(pool, values, present)
    for slot in present:
        remaining -= _strength(pool, values, slot)
        if remaining < 0:
            break
    return slot


@inlined
def _nearness(pool: Populations, values: Floats, first_slot: int, second_slot: int) -> float:
    a = pool.slots[first_slot].first
    b = pool.slots[second_slot].first
    b_kms = math.exp(max(values[a + LN_B], values[b + LN_B]))
    return (1 + ((values[a + VELOCITY] - values[b + VELOCITY]) / b_kms) ** 2) ** -2


@helper
def _summed_nearness(pool: Populations, values: Floats, present: Ints, slot: int) -> float:
    result = 0.0
    for other in present:
        result += _nearness(pool, values, slot, other) if other != slot else 0.0
    return result


@helper
def _pick_partner(pool: Populations, values: Floats, present: Ints, slot: int, uniform: float) -> int:
    remaining = uniform * _summed_nearness(pool, values, present, slot)
    partner = NO_SLOT
    for other in present:
        if other != slot and remaining >= 0:
            partner = other
            remaining -= _nearness(pool, values, slot, other)
    return partner


@helper
def _split_gain(pool: Populations, pair: Floats, present: Ints, slots: Ints, merged: Floats) -> float:
    """The log of the split's ratio, but for the likelihood's. `present` lists the K + 1 clouds. Fills `merged`."""
    population = pool.populations[pool.slots[slots[0]].population]
    gain = _merge(pool, population, pair, pool.slots[slots[0]].first, pool.slots[slots[1]].first, merged)
    gain += log_intensity(pool, slots[0], pair) + log_intensity(pool, slots[1], pair)
    gain -= log_intensity(pool, slots[0], merged)
    with_pair = _summed_strength(pool, pair, present)
    with_host = with_pair + _strength(pool, merged, slots[0])
    pair_chance = 0.0
    for slot in slots:
        with_host -= _strength(pool, pair, slot)
        pair_chance += _strength(pool, pair, slot) / with_pair / _summed_nearness(pool, pair, present, slot)
    pair_chance *= _nearness(pool, pair, slots[0], slots[1])
    return gain + math.log(pair_chance * with_host / _strength(pool, merged, slots[0]))


@compiled
def step(
    workspace: Workspace, pool: Populations, index: int, x: Floats, beta: float, tries: int, rng: np.random.Generator
) -> MoveInfo:
    """Try some splits and merges in one population, updating `x`."""
    population = pool.populations[index]
    prior = workspace.density.prior
    values = workspace.kernel.tables.values
    scratch = x.copy()  # for the host that a split's pair would merge to
    present = np.empty(len(pool.slots) + 1, np.int64)
    slots = np.empty(2, np.int64)
    accepted = 0.0
    for _ in range(tries):
        count, idle = list_slots(pool, population, x, present)
        is_split = rng.random() < 0.5
        if (count < 1 or idle == NO_SLOT) if is_split else count < 2:
            continue
        slots[0] = _pick_cloud(pool, x, present[:count], rng.random())
        gain = -math.inf
        if is_split:
            slots[1] = present[count] = idle
            is_made = _split(pool, population, values, pool.slots[slots[0]].first, pool.slots[idle].first, rng)
            if is_made and is_inside(prior, pool, slots[0], values) and is_inside(prior, pool, idle, values):
                gain = _split_gain(pool, values, present[: count + 1], slots, scratch)
        else:
            slots[1] = _pick_partner(pool, x, present[:count], slots[0], rng.random())
            if slots[1] < slots[0]:  # so that the clouds stay at the front of the pool
                slots[0], slots[1] = slots[1], slots[0]
            ratio = _split_gain(pool, x, present[:count], slots, values)
            values[pool.slots[slots[1]].first + SWITCH] = 0.0
            gain = -ratio if is_inside(prior, pool, slots[0], values) else -math.inf
        accepted += settle(workspace, pool, slots, x, gain if math.isfinite(gain) else -math.inf, beta, rng)
    return MoveInfo(float(tries), accepted, 0.0)

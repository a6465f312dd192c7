"""Moves that change which written cloud plays which part, at a fixed number of components.

A swap trades two neighbours' values, and is its own inverse. A re-split takes cloud j away, either merging it into an
old host or letting it vanish, and brings it back, either split from a new host or drawn faint from the prior. Hosts
are picked among j's neighbours, which are fixed by their limits, so the reverse pick is as likely.

Merging keeps each ion's total column, and the mean and variance of the absorption (after Richardson & Green 1997,
JRSS B 59, 731). For fixed j, it maps the host's values with the Jacobian

    J = Π h/(h + c) × (1 - s)²·b_host²/b_merged²,

where h and c are the host's and j's column of each ion, and s is j's share of their signal. Splitting is its inverse.
With q the density of drawing j's values beside a merged host, the Hastings factor is q(old j)·J(old)/(q(new j)·J(new)).
"""

import math

import numpy as np

from hpcvp.absorber.kernel import partial_update
from hpcvp.absorber.kernel.line_shapes import LN10
from hpcvp.absorber.kernel.partial_update import HOPELESS, Workspace
from hpcvp.absorber.kernel.records import Span
from hpcvp.absorber.moves.cloud_index import NONE, CloudIndex
from hpcvp.arrays import Floats
from hpcvp.jit.compiling import compiled, helper, inlined
from hpcvp.sampling.density import Density
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import prior_term

SWAP, RESPLIT = range(2)
FAINT_DEX = 0.7  # a faint column is at most this far above the detection limit
FAINT_SHARE = 0.25  # of a split cloud's ions but its strongest


@helper
def _swap(cloud_index: CloudIndex, x: Floats, j: int, k: int) -> None:
    for a, b in ((cloud_index.z[j], cloud_index.z[k]), (cloud_index.b[j], cloud_index.b[k])):
        x[a], x[b] = x[b], x[a]
    for ion in range(cloud_index.columns.shape[1]):
        a, b = cloud_index.columns[j, ion], cloud_index.columns[k, ion]
        if a != NONE and b != NONE:
            x[a], x[b] = x[b], x[a]


@helper
def _combine(cloud_index: CloudIndex, x: Floats, j: int, host: int, sign: float) -> float:
    """Add cloud j to its host (sign 1) or take it out (sign -1). Returns ln|Jacobian|, or -inf if impossible."""
    own = before = log_jacobian = 0.0
    for ion in range(cloud_index.columns.shape[1]):
        a, b = cloud_index.columns[j, ion], cloud_index.columns[host, ion]
        if a != NONE and b != NONE:
            column = sign * math.exp(LN10 * x[a])
            hosts = math.exp(LN10 * x[b])
            if hosts + column <= 0:
                return -math.inf
            own = own + column / cloud_index.detection[a]
            before = before + hosts / cloud_index.detection[a]
            x[b] = math.log10(hosts + column)
            log_jacobian += math.log(hosts / (hosts + column))
    share = own / (own + before)
    offset = x[cloud_index.z[j]] - x[cloud_index.z[host]]
    host_b2 = math.exp(2 * x[cloud_index.b[host]])
    b2 = (1 - share) * (host_b2 + 2 * share * offset**2) + share * math.exp(2 * x[cloud_index.b[j]])
    if b2 <= 0:
        return -math.inf
    x[cloud_index.z[host]] += share * offset
    x[cloud_index.b[host]] = 0.5 * math.log(b2)
    return log_jacobian + math.log((1 - share) ** 2 * host_b2 / b2)


@inlined
def _normal(x: float, mean: float, sd: float) -> float:
    return math.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * math.sqrt(2 * math.pi))


@inlined
def _uniform(x: float, lower: float, upper: float) -> float:
    return 1 / (upper - lower) if lower <= x <= upper else 0.0


@helper
def _birth(
    density: Density, cloud_index: CloudIndex, x: Floats, j: int, host: int, normals: Floats, uniforms: Floats
) -> float:
    """The log-density of proposing cloud j's values. Given random numbers, it first draws them."""
    draw = len(normals) > 0
    chance = 1.0
    for n, i in enumerate((cloud_index.z[j], cloud_index.b[j])):
        if host == NONE:
            x[i] = (
                density.prior.lower[i] + uniforms[n] * (density.prior.upper[i] - density.prior.lower[i])
                if draw
                else x[i]
            )
            chance *= _uniform(x[i], density.prior.lower[i], density.prior.upper[i])
        else:
            ln_b = x[cloud_index.b[host]]
            mean, sd = (x[cloud_index.z[host]], 0.8 * math.exp(ln_b)) if n == 0 else (ln_b - 0.3, 0.55)
            x[i] = mean + sd * normals[n] if draw else x[i]
            chance *= _normal(x[i], mean, sd)

    lead = 0
    strongest = 0.0
    for ion in range(cloud_index.columns.shape[1] if host != NONE else 0):
        a, b = cloud_index.columns[j, ion], cloud_index.columns[host, ion]
        if a != NONE and b != NONE and math.exp(LN10 * x[b]) / cloud_index.detection[a] > strongest:
            lead = ion
            strongest = math.exp(LN10 * x[b]) / cloud_index.detection[a]
    log_share = 0.0
    for n in range(cloud_index.columns.shape[1]):
        ion = (lead + n) % cloud_index.columns.shape[1]
        a, b = cloud_index.columns[j, ion], cloud_index.columns[host, ion] if host != NONE else NONE
        if a == NONE:
            continue
        lower = density.prior.lower[a]
        upper = max(math.log10(cloud_index.detection[a]) + FAINT_DEX, lower + 1)
        faint = 1.0 if b == NONE else FAINT_SHARE if n else 0.0
        mean, sd = (x[b] + log_share, 0.2) if n else (x[b] - 0.75, 0.45)
        if draw:
            pick = uniforms[2 + n]
            x[a] = lower + pick / faint * (upper - lower) if pick < faint else mean + sd * normals[2 + n]
        chance *= faint * _uniform(x[a], lower, upper) + (1 - faint) * _normal(x[a], mean, sd)
        log_share = log_share if n else x[a] - x[b]
    return math.log(chance)


@helper
def _resplit(
    density: Density, cloud_index: CloudIndex, x: Floats, j: int, old: int, new: int, normals: Floats, uniforms: Floats
) -> float:
    """Returns the log of the Hastings factor."""
    factor = _combine(cloud_index, x, j, old, 1.0) if old != NONE else 0.0
    factor += _birth(density, cloud_index, x, j, old, normals[:0], uniforms)
    if factor == -math.inf:
        return factor
    factor -= _birth(density, cloud_index, x, j, new, normals, uniforms)
    return factor + (_combine(cloud_index, x, j, new, -1.0) if new != NONE else 0.0)


@helper
def _adopt(density: Density, cloud_index: CloudIndex, cloud: int, source: Floats, destination: Floats) -> float:
    """Copy one cloud's values. Returns their log-prior."""
    result = 0.0
    for n in range(2 + cloud_index.columns.shape[1]):
        i = cloud_index.z[cloud] if n == 0 else cloud_index.b[cloud] if n == 1 else cloud_index.columns[cloud, n - 2]
        if i != NONE:
            destination[i] = source[i]
            inside = density.prior.lower[i] <= source[i] <= density.prior.upper[i]
            result += prior_term(density.prior, i, source[i])[0] if inside else -math.inf
    return result


@compiled
def step(
    workspace: Workspace,
    cloud_index: CloudIndex,
    clouds: Span,
    x: Floats,
    beta: float,
    tries: int,
    swaps: float,
    rng: np.random.Generator,
) -> tuple[MoveInfo, MoveInfo]:
    """Try some moves of a span of clouds, a share `swaps` of them swaps, updating `x`. Reports swaps and re-splits."""
    kernel, density, edit = workspace
    values = kernel.tables.values
    trial = x.copy()
    changed = np.empty(3, np.int64)
    normals = np.empty(2 + cloud_index.columns.shape[1])
    uniforms = np.empty(2 + cloud_index.columns.shape[1])
    tried = np.zeros(2)
    accepted = np.zeros(2)
    for _ in range(tries):
        j = clouds[0] + int(rng.random() * (clouds[1] - clouds[0]))
        first = cloud_index.first_neighbour[j]
        choices = cloud_index.first_neighbour[j + 1] - cloud_index.first_neighbour[j]
        if choices == 0:
            continue
        old = cloud_index.neighbours[first + int(rng.random() * choices)]
        new = cloud_index.neighbours[first + int(rng.random() * choices)]
        kind = SWAP if rng.random() < swaps else RESPLIT
        if kind == SWAP:
            _swap(cloud_index, trial, j, old)
            new = NONE
            gain = 0.0
        else:
            old = NONE if rng.random() < 0.25 else old
            new = NONE if rng.random() < 0.25 else new
            for n in range(len(normals)):
                normals[n] = rng.standard_normal()
                uniforms[n] = rng.random()
            gain = _resplit(density, cloud_index, trial, j, old, new, normals, uniforms)
        moved = 0
        for cloud in (j, old, new if new != old else NONE):
            if cloud != NONE:
                changed[moved] = cloud
                moved += 1
                gain -= _adopt(density, cloud_index, cloud, x, values)
                gain += _adopt(density, cloud_index, cloud, trial, values)

        # Most proposals are hopeless by their prior alone. What lies beyond a bound is tested before any line is drawn.
        bounded = max(min(gain, HOPELESS), -HOPELESS)
        alive = -rng.standard_exponential() < gain - bounded
        if alive:
            for cloud in changed[:moved]:
                for row in cloud_index.rows[cloud]:
                    if row != NONE:
                        partial_update.include(kernel, edit, row)
            alive = partial_update.is_accepted(kernel, edit, bounded, beta, rng)
        for cloud in changed[:moved]:
            _adopt(density, cloud_index, cloud, trial if alive else x, x if alive else trial)
            _adopt(density, cloud_index, cloud, x, values)
        partial_update.close(kernel, edit, alive)
        tried[kind] += 1
        accepted[kind] += alive
    return MoveInfo(tried[SWAP], accepted[SWAP], 0.0), MoveInfo(tried[RESPLIT], accepted[RESPLIT], 0.0)

"""Hamiltonian paths whose step in each coordinate follows the strength of its component.

The flow is dx_i = s_i·p_i, dp_i = s_i·∂ ln π/∂x_i. It conserves energy and volume whenever no s_i depends on its own
x_i. So velocities scale with N and b, widths with N, and columns move in a fixed coordinate of their own.
Each kind drifts in turn, by the mean of its scales before and after, which is a shear and exactly reversible.

A path moves every coordinate, or those in one block. Velocities turn back at its ends, so the way back picks the same.

The drifts and kicks make a reversible map that keeps volume, so a path is accepted with the chance exp(-ΔH). H is the
kinetic energy less the log of the exact posterior and of d log N/dy for each column's own coordinate y. The kicks may
follow a rough gradient, since that depends on the position alone.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel import local_gradient, partial_update
from hpcvp.absorber.kernel.chi2 import current_log_likelihood
from hpcvp.absorber.kernel.line_shapes import LN10
from hpcvp.absorber.kernel.partial_update import Workspace
from hpcvp.absorber.moves.step_scales import (
    COLUMN_AXIS,
    PLAIN_AXIS,
    STEPS_ACROSS,
    VELOCITY_AXIS,
    WIDTH_AXIS,
    Scales,
    column_at,
    column_position,
    update_scales,
)
from hpcvp.absorber.population import NO_POPULATIONS, Populations, fill_slopes, log_intensity
from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import YES, compiled, helper, inlined
from hpcvp.sampling.density import Density, log_likelihood, log_likelihood_and_gradient
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import prior_term

TOLERANCE_FACTOR = 50.0
TOLERANCE_PIXELS = 6e4  # tolerance_factor × pixels; the errors of a rough χ² add up over all that a path covers
DIVERGED = 50.0
POSITION, LOWER, UPPER, MOMENTUM, RATE, BEND, SCALE = range(7)  # rows of the work array


class Part(NamedTuple):
    """What a path moves."""

    coordinates: Ints
    rows: Ints  # the components that use them
    limits: Floats  # of velocity
    boosts: Floats  # multiply the step of each of `coordinates`
    tolerance_factor: float = TOLERANCE_FACTOR  # of the rough χ² that paths follow; the exact one accepts them
    is_whole: bool = False  # it moves something that every line or pixel may depend on
    pool: Populations = NO_POPULATIONS
    slots: Ints = np.zeros(0, np.int64)  # the free clouds among what it moves


class ReferenceGaussian(NamedTuple):
    """A Gaussian in a part's coordinates, which takes over from the likelihood as β falls."""

    centre: Floats
    precision: Floats


NO_REFERENCE = ReferenceGaussian(np.zeros(0), np.zeros((0, 0)))


class Path(NamedTuple):
    scales: Scales
    coordinates: Ints
    rows: Ints
    reference: ReferenceGaussian
    work: Floats  # a column for each of `coordinates`
    values: Floats  # the kernel's, which hold the point reached
    beta: float
    tolerance_factor: float
    is_whole: bool
    pool: Populations
    slots: Ints
    cloud_slopes: Floats  # of the population's prior, by coordinate
    gradient: Floats  # of the log-likelihood, where the path is whole


def whole_tolerance_factor(pixels: int) -> float:
    return min(max(TOLERANCE_PIXELS / pixels, TOLERANCE_FACTOR / 5), TOLERANCE_FACTOR)


@inlined
def _place(path: Path, n: int) -> None:
    work = path.work
    i = path.coordinates[n]
    axis = path.scales.axes[i]
    path.values[i] = work[POSITION, n]
    if axis.kind == COLUMN_AXIS:
        ln_column, rate, work[BEND, n] = column_at(axis, work[POSITION, n], math.sqrt(path.beta))
        path.values[i] = ln_column / LN10
        work[RATE, n] = rate / LN10
        axis.linear = math.exp(ln_column)
    elif axis.kind == WIDTH_AXIS:
        axis.linear = math.exp(work[POSITION, n])


@helper
def _drift(path: Path, kind: int, time: float) -> None:
    """A coordinate that would pass a limit turns round where it is. Unlike a reflection, that costs no energy."""
    work = path.work
    for n, i in enumerate(path.coordinates):
        axis = path.scales.axes[i]
        if axis.kind == kind:
            moved = work[POSITION, n] + time * (work[SCALE, n] + axis.scale) / 2 * work[MOMENTUM, n]
            work[SCALE, n] = axis.scale
            if work[LOWER, n] <= moved <= work[UPPER, n]:
                work[POSITION, n] = moved
                _place(path, n)
            else:
                work[MOMENTUM, n] *= -1


@inlined
def _reference_slope(path: Path, n: int) -> float:
    pull = 0.0
    for m in range(len(path.reference.centre)):
        pull += path.reference.precision[n, m] * (path.reference.centre[m] - path.values[path.coordinates[m]])
    return pull


@inlined
def _anchor_penalty(path: Path, i: int) -> tuple[float, float]:
    """ln of the chance of a coordinate's anchor, and its slope."""
    axis = path.scales.axes[i]
    if not axis.half:
        return 0.0, 0.0
    offset = (path.values[i] - axis.anchor) / axis.half
    return -(offset**4), -4 * offset**3 / axis.half


@helper
def _reference_energy(path: Path) -> float:
    """-ln of the reference's Gaussian, relative to its peak."""
    energy = 0.0
    for n in range(len(path.reference.centre)):
        energy += _reference_slope(path, n) * (path.reference.centre[n] - path.values[path.coordinates[n]]) / 2
    return energy


@helper
def _kick(workspace: Workspace, path: Path, time: float) -> bool:
    """False if the point is impossible or the path has blown up."""
    kernel, density, edit = workspace
    work = path.work
    is_sound = True
    if path.is_whole:
        x = path.values[: len(path.gradient)]
        if not math.isfinite(log_likelihood_and_gradient(density, x, path.gradient, path.tolerance_factor)):
            return False
    elif not local_gradient.update_slopes(kernel, edit, path.tolerance_factor):
        return False
    for slot in path.slots:
        fill_slopes(path.pool, slot, path.values, path.cloud_slopes)
    for n, i in enumerate(path.coordinates):
        by_likelihood = path.gradient[i] if path.is_whole else -kernel.scratch.value_slopes[i] / 2
        slope = prior_term(density.prior, i, path.values[i])[1] + path.beta * by_likelihood
        slope += (1 - path.beta) * _reference_slope(path, n) + _anchor_penalty(path, i)[1] + path.cloud_slopes[i]
        # A test of the state alone, unlike one of the energy error, is the same for a path and its reverse.
        is_sound &= abs(work[MOMENTUM, n]) < DIVERGED
        work[MOMENTUM, n] += time * path.scales.axes[i].scale * (slope * work[RATE, n] + work[BEND, n])
        is_sound &= abs(work[MOMENTUM, n]) < DIVERGED
    return is_sound


@helper
def _energy(density: Density, path: Path) -> float:
    """All but the likelihood's part."""
    energy = 0.0
    work = path.work
    for n, i in enumerate(path.coordinates):
        energy += work[MOMENTUM, n] ** 2 / 2 - prior_term(density.prior, i, path.values[i])[0] - math.log(work[RATE, n])
        energy -= _anchor_penalty(path, i)[0]
    for slot in path.slots:
        energy -= log_intensity(path.pool, slot, path.values)
    return energy + (1 - path.beta) * _reference_energy(path)


@helper
def _rescale(path: Path, kind: int) -> None:
    update_scales(path.scales, path.coordinates, path.rows, kind, path.beta)


@helper
def _begin(density: Density, path: Path, part: Part) -> None:
    work = path.work
    axes = path.scales.axes
    root_beta = math.sqrt(path.beta)
    for row in path.rows:  # a row may share its N or b with rows that stand still
        log_n = path.scales.signals[row].log_n
        b = path.scales.signals[row].b
        if axes[log_n].kind == COLUMN_AXIS:
            axes[log_n].linear = math.exp(LN10 * path.values[log_n])
        if axes[b].kind == WIDTH_AXIS:
            axes[b].linear = math.exp(path.values[b])
    for n, i in enumerate(path.coordinates):
        axis = axes[i]
        lower = density.prior.lower[i]
        upper = density.prior.upper[i]
        axis.boost = part.boosts[n]
        axis.reference = (1 - path.beta) * path.reference.precision[n, n] if len(path.reference.centre) else 0.0
        axis.scale = axis.boost / math.sqrt(axis.prior + axis.reference + path.beta * axis.fixed)
        work[RATE, n] = 1.0
        work[BEND, n] = 0.0
        if axis.kind == VELOCITY_AXIS:
            lower, upper = max(lower, part.limits[0]), min(upper, part.limits[1])
        for row, value in ((POSITION, path.values[i]), (LOWER, lower), (UPPER, upper)):
            work[row, n] = column_position(axis, value, root_beta) if axis.kind == COLUMN_AXIS else value
        if axis.kind == COLUMN_AXIS:
            rate = 0.0
            if len(path.reference.centre):
                rate = column_at(axis, column_position(axis, path.reference.centre[n], root_beta), root_beta)[1] / LN10
            prior = max(1.0, (STEPS_ACROSS / (work[UPPER, n] - work[LOWER, n])) ** 2)
            axis.scale = axis.boost / math.sqrt(prior + axis.reference * rate**2)
        _place(path, n)
    _rescale(path, WIDTH_AXIS)
    _rescale(path, VELOCITY_AXIS)
    for n, i in enumerate(path.coordinates):
        work[SCALE, n] = axes[i].scale


@helper
def _follow(workspace: Workspace, path: Path, size: float, steps: int) -> bool:
    for step in range(steps + 1):
        if step > 0:
            _drift(path, COLUMN_AXIS, size)
            _drift(path, PLAIN_AXIS, size)
            _rescale(path, WIDTH_AXIS)
            _drift(path, WIDTH_AXIS, size)
            _rescale(path, VELOCITY_AXIS)
            _drift(path, VELOCITY_AXIS, size)
        if not _kick(workspace, path, size if 0 < step < steps else size / 2):
            return False
    return True


@helper
def _open_edit(workspace: Workspace, rows: Ints) -> None:
    for row in rows:
        partial_update.include(workspace.kernel, workspace.edit, row)


@compiled
def run(
    workspace: Workspace,
    scales: Scales,
    part: Part,
    reference: ReferenceGaussian,
    x: Floats,
    betas: Floats,
    size: float,
    steps: int,
    rng: np.random.Generator,
) -> tuple[MoveInfo, Floats]:
    """One path on prior × likelihood^β × reference^(1 - β) for each of `betas`, updating `x`.

    The kernel may differ from `x` in the part's coordinates at first. Returns how they went, and
    ln(likelihood/reference) before each path and after the last.
    """
    kernel, density, edit = workspace
    values = kernel.tables.values
    coordinates = part.coordinates
    rows = part.rows
    is_whole = part.is_whole
    work = np.empty((SCALE + 1, len(coordinates)))
    cloud_slopes = np.zeros(len(x))
    gradient = np.empty(len(x))
    log_ratios = np.empty(len(betas) + 1)
    chances = diverged = 0.0
    is_stale = False
    for i in coordinates:
        is_stale = is_stale or values[i] != x[i]
        values[i] = x[i]
    if is_whole:
        log_likelihood(density, x)
    elif is_stale:
        _open_edit(workspace, rows)
        partial_update.total_gain(kernel, edit)
        partial_update.close(kernel, edit, YES)
    for turn in range(len(betas) + 1):
        beta = betas[turn] if turn < len(betas) else 1.0
        path = Path(
            scales,
            coordinates,
            rows,
            reference,
            work,
            values,
            beta,
            part.tolerance_factor,
            is_whole,
            part.pool,
            part.slots,
            cloud_slopes,
            gradient,
        )
        log_ratios[turn] = _reference_energy(path) + current_log_likelihood(kernel)
        if turn == len(betas):
            break
        _open_edit(workspace, rows[: 0 if is_whole else len(rows)])
        _begin(density, path, part)
        for n in range(len(coordinates)):
            work[MOMENTUM, n] = rng.standard_normal()
        gain = _energy(density, path)
        if _follow(workspace, path, size * (1.2 - 0.6 * rng.random()), steps):
            for i in coordinates:
                values[i] = min(max(values[i], density.prior.lower[i]), density.prior.upper[i])
            if is_whole:
                gain += path.beta * (log_likelihood(density, values[: len(x)]) - log_ratios[turn])
            else:
                gain += path.beta * partial_update.total_gain(kernel, edit)
            gain -= _energy(density, path)
        else:
            gain = -math.inf
            diverged += 1
        chance = math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
        accepted = rng.random() < chance
        chances = chances + chance
        for i in coordinates:
            x[i] = values[i] = values[i] if accepted else x[i]
        partial_update.close(kernel, edit, accepted)
        if is_whole and not accepted:
            log_likelihood(density, x)
    return MoveInfo(float(len(betas)), chances, diverged), log_ratios

"""Hamiltonian paths whose step in each coordinate follows the strength of its component.

The flow is dx_i = s_i·p_i, dp_i = s_i·∂ ln π/∂x_i. It conserves energy and volume whenever no s_i depends on its own
x_i. So velocities scale with N and b, widths with N, and columns move in a fixed coordinate of their own.
Each kind drifts in turn, by the mean of its scales before and after, which is a shear and exactly reversible.

A path moves every coordinate, or those in one window. Velocities turn back at its ends, so the way back picks the same.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel import local_gradient, partial_update
from hpcvp.absorber.kernel.line_shapes import LN10
from hpcvp.absorber.kernel.partial_update import Editor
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
from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import YES, compiled, helper, inlined
from hpcvp.sampling.density import Density, log_likelihood, log_likelihood_and_gradient, prior_term

SLACK = 50.0
DIVERGED = 50.0
POSITION, LOWER, UPPER, MOMENTUM, RATE, BEND, SCALE, GRADIENT = range(8)  # rows of the work array


class Part(NamedTuple):
    """What a path moves."""

    coordinates: Ints
    rows: Ints  # the components that use them; none if the path moves everything
    window: Floats
    boosts: Floats  # multiply the step of each of `coordinates`
    slack: float = SLACK  # paths follow a rougher χ²; the exact one decides whether they are accepted


class Tether(NamedTuple):
    """A Gaussian in a part's coordinates, which takes over from the likelihood as β falls."""

    centre: Floats
    precision: Floats


NO_TETHER = Tether(np.zeros(0), np.zeros((0, 0)))


class Path(NamedTuple):
    scales: Scales
    coordinates: Ints
    rows: Ints
    tether: Tether
    work: Floats  # a column for each of `coordinates`
    values: Floats  # the kernel's, which hold the point reached
    beta: float
    slack: float
    is_whole: bool


@inlined
def _place(path: Path, n: int) -> None:
    work, i = path.work, path.coordinates[n]
    axis = path.scales.axes[i]
    path.values[i] = work[POSITION, n]
    if axis.kind == COLUMN_AXIS:
        ln_column, rate, work[BEND, n] = column_at(axis, work[POSITION, n], math.sqrt(path.beta))
        path.values[i], work[RATE, n], axis.linear = ln_column / LN10, rate / LN10, math.exp(ln_column)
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
def _pull(path: Path, n: int) -> float:
    pull = 0.0
    for m in range(len(path.tether.centre)):
        pull += path.tether.precision[n, m] * (path.tether.centre[m] - path.values[path.coordinates[m]])
    return pull


@inlined
def _wall(path: Path, i: int) -> tuple[float, float]:
    """ln of the chance of a coordinate's cell, and its slope."""
    axis = path.scales.axes[i]
    if not axis.half:
        return 0.0, 0.0
    offset = (path.values[i] - axis.anchor) / axis.half
    return -(offset**4), -4 * offset**3 / axis.half


@helper
def _strain(path: Path) -> float:
    """-ln of the tether's Gaussian, relative to its peak."""
    strain = 0.0
    for n in range(len(path.tether.centre)):
        strain += _pull(path, n) * (path.tether.centre[n] - path.values[path.coordinates[n]]) / 2
    return strain


@helper
def _kick(editor: Editor, path: Path, time: float) -> bool:
    """False if the point is impossible or the path has blown up."""
    kernel, density, edit = editor
    work, is_sound = path.work, True
    if path.is_whole:
        if not math.isfinite(
            log_likelihood_and_gradient(density, path.values[: work.shape[1]], work[GRADIENT], path.slack)
        ):
            return False
    elif not local_gradient.update_slopes(kernel, edit, path.slack):
        return False
    for n, i in enumerate(path.coordinates):
        slope = prior_term(density, i, path.values[i])[1] - path.beta * kernel.scratch.value_slopes[i] / 2
        slope += (1 - path.beta) * _pull(path, n) + _wall(path, i)[1]
        # A test of the state alone, unlike one of the energy error, is the same for a path and its reverse.
        is_sound &= abs(work[MOMENTUM, n]) < DIVERGED
        work[MOMENTUM, n] += time * path.scales.axes[i].scale * (slope * work[RATE, n] + work[BEND, n])
        is_sound &= abs(work[MOMENTUM, n]) < DIVERGED
    return is_sound


@helper
def _energy(density: Density, path: Path) -> float:
    """All but the likelihood's part."""
    energy, work = 0.0, path.work
    for n, i in enumerate(path.coordinates):
        energy += work[MOMENTUM, n] ** 2 / 2 - prior_term(density, i, path.values[i])[0] - math.log(work[RATE, n])
        energy -= _wall(path, i)[0]
    return energy + (1 - path.beta) * _strain(path)


@helper
def _rescale(path: Path, kind: int) -> None:
    update_scales(path.scales, path.coordinates, path.rows, kind, path.beta)


@helper
def _begin(density: Density, path: Path, part: Part) -> None:
    work, axes, root_beta = path.work, path.scales.axes, math.sqrt(path.beta)
    for row in path.rows:  # a row may share its N or b with rows that stand still
        log_n, b = path.scales.signals[row].log_n, path.scales.signals[row].b
        if axes[log_n].kind == COLUMN_AXIS:
            axes[log_n].linear = math.exp(LN10 * path.values[log_n])
        if axes[b].kind == WIDTH_AXIS:
            axes[b].linear = math.exp(path.values[b])
    for n, i in enumerate(path.coordinates):
        axis, lower, upper = axes[i], density.lower[i], density.upper[i]
        axis.boost = part.boosts[n]
        axis.tether = (1 - path.beta) * path.tether.precision[n, n] if len(path.tether.centre) else 0.0
        axis.scale = axis.boost / math.sqrt(axis.prior + axis.tether + path.beta * axis.fixed)
        work[RATE, n], work[BEND, n] = 1.0, 0.0
        if axis.kind == VELOCITY_AXIS:
            lower, upper = max(lower, part.window[0]), min(upper, part.window[1])
        for row, value in ((POSITION, path.values[i]), (LOWER, lower), (UPPER, upper)):
            work[row, n] = column_position(axis, value, root_beta) if axis.kind == COLUMN_AXIS else value
        if axis.kind == COLUMN_AXIS:
            rate = 0.0
            if len(path.tether.centre):
                rate = column_at(axis, column_position(axis, path.tether.centre[n], root_beta), root_beta)[1] / LN10
            prior = max(1.0, (STEPS_ACROSS / (work[UPPER, n] - work[LOWER, n])) ** 2)
            axis.scale = axis.boost / math.sqrt(prior + axis.tether * rate**2)
        _place(path, n)
    _rescale(path, WIDTH_AXIS)
    _rescale(path, VELOCITY_AXIS)
    for n, i in enumerate(path.coordinates):
        work[SCALE, n] = axes[i].scale


@helper
def _follow(editor: Editor, path: Path, size: float, steps: int) -> bool:
    for step in range(steps + 1):
        if step > 0:
            _drift(path, COLUMN_AXIS, size)
            _drift(path, PLAIN_AXIS, size)
            _rescale(path, WIDTH_AXIS)
            _drift(path, WIDTH_AXIS, size)
            _rescale(path, VELOCITY_AXIS)
            _drift(path, VELOCITY_AXIS, size)
        if not _kick(editor, path, size if 0 < step < steps else size / 2):
            return False
    return True


@helper
def _open_edit(editor: Editor, rows: Ints) -> None:
    for row in rows:
        partial_update.include(editor.kernel, editor.edit, row)


@compiled
def run(
    editor: Editor,
    scales: Scales,
    part: Part,
    tether: Tether,
    x: Floats,
    betas: Floats,
    size: float,
    steps: int,
    rng: np.random.Generator,
) -> tuple[float, Floats]:
    """One path on prior × likelihood^β × tether^(1 - β) for each of `betas`, updating `x`.

    The kernel may differ from `x` in the part's coordinates at first. Returns the mean chance of acceptance, and
    ln(likelihood/tether) before each path and after the last.
    """
    kernel, density, edit = editor
    values, coordinates, is_whole = kernel.gas.values, part.coordinates, len(part.rows) == 0
    rows, work = kernel.gas.every_row if is_whole else part.rows, np.empty((GRADIENT + 1, len(coordinates)))
    excesses, chances, is_stale = np.empty(len(betas) + 1), 0.0, False
    for i in coordinates:
        is_stale, values[i] = is_stale or values[i] != x[i], x[i]
    if is_whole:
        log_likelihood(density, x)
    elif is_stale:
        _open_edit(editor, rows)
        partial_update.total_gain(kernel, edit)
        partial_update.close(kernel, edit, YES)
    for turn in range(len(betas) + 1):
        beta = betas[turn] if turn < len(betas) else 1.0
        path = Path(scales, coordinates, rows, tether, work, values, beta, part.slack, is_whole)
        excesses[turn] = _strain(path)
        for segment in kernel.pixels.segments:
            excesses[turn] -= segment.chi2 / 2
        if turn == len(betas):
            break
        _open_edit(editor, part.rows)
        _begin(density, path, part)
        for n in range(len(coordinates)):
            work[MOMENTUM, n] = rng.standard_normal()
        gain = _energy(density, path)
        if _follow(editor, path, size * (1.2 - 0.6 * rng.random()), steps):
            for i in coordinates:
                values[i] = min(max(values[i], density.lower[i]), density.upper[i])
            if is_whole:
                gain += path.beta * (log_likelihood(density, values[: len(x)]) - excesses[turn])
            else:
                gain += path.beta * partial_update.total_gain(kernel, edit)
            gain -= _energy(density, path)
        else:
            gain = -math.inf
        chance = math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
        accepted, chances = rng.random() < chance, chances + chance
        for i in coordinates:
            x[i] = values[i] = values[i] if accepted else x[i]
        partial_update.close(kernel, edit, accepted)
        if is_whole and not accepted:
            log_likelihood(density, x)
    return chances / max(len(betas), 1), excesses

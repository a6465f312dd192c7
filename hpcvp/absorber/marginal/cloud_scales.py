"""Step scales for the Hamiltonian paths of free clouds, which may be anywhere in the absorber.

As in `moves.anchored_scales`, each cloud's velocity and width get a random anchor, and the steps follow what the
spectrum shows near the anchors. All the slots of a population are alike, so that is tabulated once.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.line_shapes import LN10
from hpcvp.absorber.kernel.records import LineTables, record_type
from hpcvp.absorber.marginal.pool import MarginalModel
from hpcvp.absorber.moves import anchored_scales
from hpcvp.absorber.moves.anchored_scales import ANCHOR_STIFFNESS, HALF_LN_B, HALF_WIDTHS, PixelWeights
from hpcvp.absorber.moves.step_scales import COLUMN_AXIS, SIGNAL, WIDTH_AXIS, Scales, estimate_scales
from hpcvp.absorber.population import AMPLITUDE, COLUMNS, FRACTION, LN_B, SWITCH, VELOCITY, Populations
from hpcvp.arrays import Floats, Ints, Record, Records
from hpcvp.jit.compiling import compiled, compiled_in_place, helper, inlined

STEP_KMS, STEP_LN_B = 2.0, 0.35  # of the table
LEAST_LN_B, WIDTHS = -1.5, 20
SEEN = record_type(floats="widest_kms seen_column seen_shift column_information width_information most_information")


class CloudScales(NamedTuple):
    scales: Scales
    seen: Records  # (ion of any population, velocity, width)


@inlined
def _half_kms(signal: Record, ln_b: float) -> float:
    return HALF_WIDTHS * math.sqrt(math.exp(2 * ln_b) + signal.instrument_b2)


@compiled_in_place
def _tabulate(tables: LineTables, weights: PixelWeights, row: int, lo_kms: float, signals: Records) -> None:
    """`signals` is (velocity, width), and starts as copies of the row's."""
    for j in range(signals.shape[0]):
        for k in range(signals.shape[1]):
            ln_b = LEAST_LN_B + k * STEP_LN_B
            velocity = (lo_kms + j * STEP_KMS, _half_kms(signals[j, k], ln_b))
            anchored_scales.look_at(tables, weights, row, signals[j, k], velocity, (ln_b, HALF_LN_B))


def new_cloud_scales(marginal: MarginalModel, start: Floats) -> CloudScales:
    """`start` must fit the spectrum, and its idle slots must hold clouds that are too faint to matter."""
    likelihood = marginal.likelihood
    pool = marginal.pool
    x = start.copy()
    x[pool.slots["first"] + SWITCH] = 1.0
    scales = estimate_scales(likelihood, x, likelihood.information(x).diagonal())
    weights = anchored_scales.pixel_weights_of(likelihood)

    first_values = pool.slots["first"]
    scales.axes["gain"][marginal.named :] = 1.0
    scales.axes["fixed"][marginal.named :] = 0.0
    scales.axes["kind"][first_values + FRACTION] = WIDTH_AXIS
    rows = likelihood.kernel.tables.rows[marginal.kept_rows :]
    signals = scales.signals[marginal.kept_rows :]
    signals["is_anchored"] = True
    signals["fraction"] = rows["fraction"]
    signals["fraction_gain"] = (rows["b2_per_fraction"] / (2 * rows["b2_share"] + rows["b2_per_fraction"])) ** 2

    # A slot's steps must not tell of the cloud that began in it. Each population's last slot began idle.
    last_rows = pool.slots["first_row"][pool.populations["stop_slot"] - 1]
    alike = [last_rows[p] + k for p in pool.slots["population"] for k in range(pool.populations["ions"][p])]
    for name in ("per_column", "per_b", "b_ratio", "instrument_b2", "width_cap"):
        signals[name] = scales.signals[name][alike]

    widest_kms = ((pool.populations["knots"] - 1) * pool.populations["knot_kms"]).max(initial=0.0)
    seen = np.zeros((len(pool.ions), int(widest_kms / STEP_KMS) + 2, WIDTHS), SEEN)
    for population in pool.populations:
        for k in range(population["ions"]):
            row = pool.slots["first_row"][population["first_slot"]] + k
            table = np.full(seen.shape[1:], scales.signals[row], SIGNAL)
            _tabulate(likelihood.kernel.tables, weights, row, population["lo_kms"], table)
            for name in SEEN.names[:-1]:  # type: ignore[index]
                seen[name][population["first_ion"] + k] = table[name]
            seen["most_information"][population["first_ion"] + k] = anchored_scales.most_information(table)
    return CloudScales(scales, seen)


@inlined
def _anchor(axis: Record, value: float, half: float, prior: float, rng: np.random.Generator) -> None:
    offset = rng.standard_gamma(0.25) ** 0.25  # of density exp(-offset⁴)
    axis.half = half
    axis.anchor = value + half * (offset if rng.random() < 0.5 else -offset)
    axis.prior = prior + (ANCHOR_STIFFNESS / half) ** 2


@helper
def _prepare(cloud_scales: CloudScales, pool: Populations, slot: int, x: Floats, rng: np.random.Generator) -> None:
    """Anchor one cloud, and set what its steps follow."""
    (axes, signals), seen = cloud_scales
    first = pool.slots[slot].first
    population = pool.populations[pool.slots[slot].population]
    width = axes[first + LN_B]
    velocity = axes[first + VELOCITY]
    _anchor(width, x[first + LN_B], HALF_LN_B, population.ln_b_sd**-2, rng)
    _anchor(velocity, x[first + VELOCITY], _half_kms(signals[pool.slots[slot].first_row], width.anchor), 0.0, rng)
    at_velocity = min(max(round((velocity.anchor - population.lo_kms) / STEP_KMS), 0), seen.shape[1] - 1)
    at_width = min(max(round((width.anchor - LEAST_LN_B) / STEP_LN_B), 0), WIDTHS - 1)

    amplitude = axes[first + AMPLITUDE]
    amplitude.prior = 4 / population.amplitude_dex**2
    for k in range(population.ions):
        entry = seen[population.first_ion + k, at_velocity, at_width]
        signal = signals[pool.slots[slot].first_row + k]
        signal.widest_kms = entry.widest_kms
        signal.seen_column = entry.seen_column
        signal.seen_shift = entry.seen_shift
        signal.column_information = entry.column_information
        signal.width_information = entry.width_information

        # A column that is not detected moves by its scatter, which `prior` holds as a precision in ln N.
        precision = x[pool.ions[population.first_ion + k].scatter] ** -2
        amplitude.prior += precision
        column = axes[first + COLUMNS + k]
        column.prior = 1 + precision / LN10**2
        column.detection = min(math.sqrt(column.prior / entry.column_information), 1e24)
        column.saturation = min(math.sqrt(column.prior / entry.most_information), 0.5)


@compiled
def anchor_clouds(
    cloud_scales: CloudScales, pool: Populations, slots: Ints, x: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats, Floats]:
    """Prepare some clouds for one path. Returns their coordinates, their rows, and each coordinate's boost and anchor.

    That anchor is the velocity anchor of the coordinate's cloud.
    """
    axes = cloud_scales.scales.axes
    row_count = 0
    for slot in slots:
        row_count += pool.populations[pool.slots[slot].population].ions
    rows = np.empty(row_count, np.int64)
    coordinates = np.empty(row_count + (COLUMNS - VELOCITY) * len(slots), np.int64)
    boosts = np.empty(len(coordinates))
    anchors = np.empty(len(coordinates))
    n = row_count = 0
    for slot in slots:
        _prepare(cloud_scales, pool, slot, x, rng)
        first = pool.slots[slot].first
        ions = pool.populations[pool.slots[slot].population].ions
        for k in range(ions):
            rows[row_count + k] = pool.slots[slot].first_row + k
        row_count += ions
        for i in range(first + VELOCITY, first + COLUMNS + ions):
            coordinates[n] = i
            boosts[n] = axes[i].prior ** -0.5 if axes[i].kind == COLUMN_AXIS else 1.0
            anchors[n] = axes[first + VELOCITY].anchor
            n += 1
    return coordinates, rows, boosts, anchors

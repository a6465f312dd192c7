"""How far each coordinate can move in one step, as a function of the others.

A strong component's velocity is pinned to metres per second and a faded one's is free, so no fixed step suits both.
These formulas estimate the diagonal of the Fisher information from each component's signal-to-noise ratio.
They set only the sampler's speed, never its answer.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.line_shapes import LN10
from hpcvp.absorber.kernel.records import record_type
from hpcvp.absorber.model.components import Kind
from hpcvp.arrays import Floats, Ints, Record, Records
from hpcvp.jit.compiling import compiled_in_place, helper, inlined, runtime_constants
from hpcvp.sampling.prior import gaussian_terms

PLAIN_AXIS, COLUMN_AXIS, VELOCITY_AXIS, WIDTH_AXIS = runtime_constants(0, 1, 2, 3)
_KINDS = {Kind.LOG_N: COLUMN_AXIS, Kind.Z: VELOCITY_AXIS, Kind.B: WIDTH_AXIS}
STEPS_ACROSS = 5.0  # a prior's range, at the least
SATURATED_TAU = 1.8  # a line's equivalent width stops growing at about this central optical depth

# One value of the kernel. `fixed` information is the same everywhere; `gain` corrects the formulas at the best fit.
# For a column: `detection` is the N with a signal-to-noise ratio of 1, and `saturation` the least error of ln N.
# If it has an `anchor`, a path strays about `half` from that each way.
AXIS = record_type(
    ints="kind", floats="prior fixed gain detection saturation linear information reference boost scale anchor half"
)
# One component: its signal-to-noise ratio is `per_column`·N/√W while weak and `per_b`·b/√W once saturated.
# If `is_anchored`, the fields from `widest_kms` on say what the spectrum shows of it there: `seen` like `per_column`,
# the rest for unit N². Where its thermal share has a scale like a width's, `fraction_gain` is (∂ln b/∂share)².
SIGNAL = record_type(
    ints="log_n z b fraction is_anchored",
    floats="fraction_gain per_column per_b b_ratio instrument_b2 width_cap "
    "widest_kms seen_column seen_shift column_information width_information",
)


class Scales(NamedTuple):
    axes: Records
    signals: Records


@inlined
def column_at(axis: Record, y: float, root_beta: float) -> tuple[float, float, float]:
    """ln N, d ln N/dy and d ln(d ln N/dy)/dy, where y is ln N while undetected, N once detected, ln N if saturated."""
    small = math.exp(-abs(y))
    softplus = max(y, 0.0) + (math.log1p(small) if small > 1e-8 else small)
    sigmoid = (1.0 if y > 0 else small) / (1 + small)
    rate = sigmoid / softplus
    floor = axis.saturation / root_beta
    ln_column = math.log(axis.detection / root_beta * softplus) + floor * y
    return ln_column, rate + floor, rate * (1 - sigmoid - rate) / (rate + floor)


@helper
def column_position(axis: Record, log_n: float, root_beta: float) -> float:
    """The y that `column_at` takes to this log N. Newton's method rises to it, since ln N is concave in y."""
    y = min(LN10 * log_n - math.log(axis.detection / root_beta), 0.0)
    for _ in range(100):
        ln_column, rate, _ = column_at(axis, y, root_beta)
        y += (LN10 * log_n - ln_column) / rate
        if abs(LN10 * log_n - ln_column) < 1e-11:
            break
    return y


@inlined
def _width_information(signal: Record, column: float) -> float:
    weak = signal.per_column * column
    unsaturated = 0.24 * weak**2
    most = unsaturated * signal.width_cap / (unsaturated + signal.width_cap * math.sqrt(signal.instrument_b2))
    if not signal.is_anchored:
        return most
    # Once saturated, a line that is not resolved shows its b through its equivalent width.
    seen = signal.seen_column * column
    full = signal.per_b * signal.widest_kms
    w2 = signal.widest_kms**2 + signal.instrument_b2
    deep = seen * full / (seen + full) * min(4 * weak / (weak + full), 1.0) * signal.instrument_b2 / w2
    return min(most, signal.width_information * column**2 + deep**2 / math.sqrt(w2))


@inlined
def _velocity_information(signal: Record, column: float, b_kms: float) -> float:
    weak = signal.per_column * column
    full = signal.per_b * b_kms
    inverse_w2 = 1 / (b_kms**2 + signal.instrument_b2)
    amplitude = weak * full / (weak + full)
    if signal.is_anchored:
        seen = signal.seen_shift * column
        amplitude = min(amplitude, seen * full / (seen * signal.instrument_b2 * inverse_w2 + full))
    ratio2 = amplitude**2 * math.sqrt(inverse_w2)
    # The noise itself ripples the likelihood, in proportion to the signal and not to its square.
    return (ratio2 + math.sqrt(ratio2)) * inverse_w2


@helper
def update_scales(scales: Scales, coordinates: Ints, rows: Ints, kind: int, beta: float) -> None:
    """Set the scales of velocities, from N and b, or of widths, from N alone. `linear` holds each N and b.

    `rows` must hold every component that uses one of the `coordinates`.
    """
    axes = scales.axes
    for i in coordinates:
        axes[i].information = 0.0
    for row in rows:
        signal = scales.signals[row]
        column = axes[signal.log_n].linear
        if kind == WIDTH_AXIS:
            information = _width_information(signal, column)
            axes[signal.b].information += information
            axes[signal.fraction].information += signal.fraction_gain * information
        else:
            axes[signal.z].information += _velocity_information(signal, column, signal.b_ratio * axes[signal.b].linear)
    for i in coordinates:
        axis = axes[i]
        if axis.kind == kind:
            axis.scale = axis.boost / math.sqrt(axis.prior + axis.reference + beta * axis.gain * axis.information)


@compiled_in_place
def _update_from_python(scales: Scales, coordinates: Ints, rows: Ints, kind: int) -> None:
    update_scales(scales, coordinates, rows, kind, 1.0)


def _line_weights(likelihood: Likelihood) -> Floats:
    """Σ(1/error²) over the pixels under a Gaussian line, per km/s of its width, wherever its prior lets it go."""
    tables = likelihood.kernel.tables
    lower = likelihood.density.prior.lower
    upper = likelihood.density.prior.upper
    z = tables.rows["z"][tables.lines["row"]]
    ends = [
        tables.lines["centre"] + (np.append(limit, tables.values[len(limit) :]) - tables.values)[z] + margin_kms
        for limit, margin_kms in ((lower, -10.0), (upper, 10.0))
    ]
    weights = np.zeros(len(tables.lines))
    for region, pixels in zip(tables.regions, likelihood.pixels, strict=True):
        lines = slice(region["first_line"], region["stop_line"])
        per_kms = np.where(pixels.good, pixels.error, np.inf) ** -2.0 / np.diff(pixels.edges_kms)[:, 0]
        running = np.append(0.0, np.cumsum(per_kms))
        first, stop = (np.searchsorted(pixels.edges_kms[:, 0], end[lines]) for end in ends)
        weights[lines] = (running[stop] - running[first]) / np.maximum(stop - first, 1)
    return math.sqrt(math.pi / 2) * weights * (1 - tables.lines["is_limit"])


def _signals(likelihood: Likelihood) -> Records:
    tables = likelihood.kernel.tables
    weights = _line_weights(likelihood)

    def by_row(terms: Floats) -> Floats:
        return np.bincount(tables.lines["row"], terms, len(tables.rows)) + 1e-60

    signals = np.zeros(len(tables.rows), SIGNAL)
    for name in ("log_n", "z", "b"):
        signals[name] = tables.rows[name]
    signals["per_column"] = np.sqrt(by_row(weights * tables.lines["strength"] ** 2))
    signals["per_b"] = SATURATED_TAU * np.sqrt(by_row(weights))
    signals["b_ratio"] = tables.rows["b_kms"] / np.exp(tables.values[tables.rows["b"]])
    instrument_b = by_row(weights * tables.regions["instrument_b_kms"][tables.lines["region"]]) / by_row(weights)
    signals["instrument_b2"] = instrument_b**2
    typical_b = 1.5 * np.maximum(tables.rows["b_kms"], 1.2 * instrument_b)
    signals["width_cap"] = 1.2 * by_row(weights) * typical_b * np.maximum(1, typical_b / (2 * instrument_b))
    return signals


def detection_columns(likelihood: Likelihood) -> Floats:
    """For each component, at the kernel's last values: the N with a signal-to-noise ratio of 1, were it unblended."""
    signals = _signals(likelihood)
    return (likelihood.kernel.tables.rows["b_kms"] ** 2 + signals["instrument_b2"]) ** 0.25 / signals["per_column"]


def most_column_information(signals: Records, b_kms: Floats) -> Floats:
    """Saturation lets each component tell no more than this of its ln N."""
    return (0.4 * signals["per_b"] * b_kms) ** 2 / np.sqrt(b_kms**2 + signals["instrument_b2"])


def set_column_scales(scales: Scales, weak: Floats, most: Floats) -> None:
    """From what each component tells of its N while weak, and the most that it can tell of its ln N."""
    axes = scales.axes
    weak, most = (np.bincount(scales.signals["log_n"], terms, len(axes)) + 1e-60 for terms in (weak, most))
    axes["detection"] = np.minimum(weak**-0.5, 1e24)
    axes["saturation"] = np.minimum(np.maximum(most, 2 * axes["fixed"] / LN10**2) ** -0.5, 0.5)


def estimate_scales(likelihood: Likelihood, best: Floats, information: Floats) -> Scales:
    """`information` is the diagonal of JᵀJ at the coordinates `best`."""
    likelihood.chi2(best)
    tables = likelihood.kernel.tables
    density = likelihood.density
    count = len(best)
    signals = _signals(likelihood)
    axes = np.zeros(len(tables.values), AXIS)
    free = axes[:count]
    free["kind"] = [_KINDS.get(parameter.kind, PLAIN_AXIS) for parameter in likelihood.model.free]
    gaussian = gaussian_terms(density.prior, best)[2]
    free["prior"] = (STEPS_ACROSS / (density.prior.upper - density.prior.lower)) ** 2 + gaussian
    free["fixed"] = information
    free["gain"] = 1.0
    axes["linear"][signals["log_n"]] = 10 ** tables.values[signals["log_n"]]
    axes["linear"][signals["b"]] = np.exp(tables.values[signals["b"]])

    scales = Scales(axes, signals)
    instrument_b = np.sqrt(signals["instrument_b2"])
    typical_b = np.maximum(tables.rows["b_kms"], 1.5 * instrument_b)
    weak = signals["per_column"] ** 2 / (1.2 * instrument_b)
    set_column_scales(scales, weak, most_column_information(signals, typical_b))
    # A sum's total and a column with a Gaussian prior are as stiff at any N.
    totals = tables.rows["log_n"][tables.rows["stop_link"] > tables.rows["first_minus"]]
    follows_signal = np.isin(np.arange(count), np.setdiff1d(signals["log_n"], totals)) & (gaussian == 0)
    free["kind"][(free["kind"] == COLUMN_AXIS) & ~follows_signal] = PLAIN_AXIS

    for kind in (VELOCITY_AXIS, WIDTH_AXIS):
        _update_from_python(scales, np.arange(count), tables.every_row, kind)
        chosen = free["kind"] == kind
        free["gain"][chosen] = np.maximum(information[chosen] / (free["information"] + free["prior"])[chosen], 1.0)
    return scales

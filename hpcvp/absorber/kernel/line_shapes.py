"""From parameter values to each component's N and b and each line's shape, and back by the chain rule."""

import math

from hpcvp.absorber.kernel.records import CONSTANT, LN_B, LN_N, VELOCITY, LineTables
from hpcvp.absorber.kernel.voigt import INV_SQRT_PI, SMALL_DAMPING
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Floats, Ints, Record
from hpcvp.jit.compiling import helper, inlined

LN10 = math.log(10)
# In units of a region's tolerance on the flux. Cut wings all err the same way, so they get the least.
WING_FLOOR = 0.015
# A row's links, by the field that names the value: the quantity that it moves, and the slope where that is constant.
LINKS = {"b": (LN_B, 0), "fraction": (LN_B, 0), "log_n": (LN_N, LN10), "times": (LN_N, LN10), "over": (LN_N, -LN10)}
LINKS |= {"z": (VELOCITY, 1), "constant": (CONSTANT, 1)}
B_LINK, FRACTION_LINK, LOG_N_LINK = map(list(LINKS).index, ("b", "fraction", "log_n"))


@inlined
def _update_column(tables: LineTables, row: Record) -> bool:
    values = tables.values
    links = tables.links
    row.ln_column = LN10 * (values[row.log_n] + values[row.times] - values[row.over])
    if row.stop_link > row.first_minus:
        remainder = 1.0
        for k in range(row.first_minus, row.stop_link):
            links[k].derivative = -math.exp(LN10 * (values[links[k].value] - values[row.log_n]))
            remainder += links[k].derivative
        if remainder <= 0:
            return False
        for k in range(row.first_minus, row.stop_link):
            links[k].derivative *= LN10 / remainder
        links[row.first_link + LOG_N_LINK].derivative = LN10 / remainder
        row.ln_column += math.log(remainder)
    row.column = math.exp(row.ln_column)
    return True


@inlined
def _update_width(tables: LineTables, row: Record) -> None:
    tied = math.exp(2 * tables.values[row.b])
    varying = tied * (row.b2_share + row.b2_per_fraction * tables.values[row.fraction])
    squared = max(row.b2_constant + varying, row.b2_floor)
    gain = 1 / squared if squared > row.b2_floor else 0.0
    row.b_kms = math.sqrt(squared)
    row.ln_b = 0.5 * math.log(squared)
    tables.links[row.first_link + B_LINK].derivative = gain * varying
    tables.links[row.first_link + FRACTION_LINK].derivative = gain * tied * row.b2_per_fraction / 2


@inlined
def _shape_line(tables: LineTables, row: Record, line: Record, tolerance_factor: float, ln_factor: float) -> None:
    """Place a line, and choose the isotopes, windows and sample spacing that it needs at these values."""
    region = tables.regions[line.region]
    constant = tables.values[row.constant]
    line.centre = line.origin + tables.values[row.z] + region.shift * (1 - region.shift * (0.5 / C_KMS))
    line.centre += constant * (line.shift1 + constant * line.shift2)
    if line.is_limit:
        line.tau0 = line.strength * row.column
        line.width_kms = line.ramp_kms
        line.spacing_kms = line.ramp_kms / 8
        line.core_kms = line.wing_kms = 1e6
        line.lo, line.hi = -math.inf, line.centre
        return
    tolerance = tolerance_factor * region.tolerance
    ln_tolerance = ln_factor + region.ln_tolerance
    inverse_b = 1 / row.b_kms
    tau0 = line.strength * row.column * inverse_b
    ln_tau0 = line.ln_strength + row.ln_column - row.ln_b
    saturation = math.log(1 + 0.6 * tau0) if tau0 > 0.3 else 0.6 * tau0

    sharpness = math.sqrt(1 + saturation) * inverse_b
    chosen = line.first_rule
    error_unit = min(tau0, 1.0)
    while chosen < line.stop_rule - 1:
        rule = tables.rules[chosen]
        error = error_unit * rule.error
        for _ in range(rule.order):
            error *= sharpness
        if error < tolerance:
            break
        chosen += 1
    rule = tables.rules[chosen]
    line.first_node = rule.first_node
    line.stop_node = rule.stop_node
    line.spread_kms = rule.spread_kms
    line.ln_b_gain = 1 / (1 + rule.widening_kms2 * inverse_b**2)
    narrowing = math.sqrt(line.ln_b_gain)
    line.width_kms = row.b_kms / narrowing
    line.tau0 = tau0 * narrowing
    line.tolerance = tolerance

    a = line.damping_kms * inverse_b
    core_u2 = max(ln_tau0 - ln_tolerance - math.log(WING_FLOOR), 5.0) + (64 + 400 * a if a > SMALL_DAMPING else 0)
    line.core_kms = line.width_kms * math.sqrt(core_u2)
    line.wing_kms = line.width_kms * math.sqrt(tau0 * a * INV_SQRT_PI / (WING_FLOOR * tolerance))
    reach = max(line.core_kms, line.wing_kms) + rule.spread_kms if tau0 > WING_FLOOR * tolerance else -math.inf
    line.lo, line.hi = line.centre - reach, line.centre + reach

    # Sampling a Gaussian of width w at spacing h errs by exp(-(πw/h)²); saturation steepens a line's edges.
    e_folds = max(min(ln_tau0, 0.7) + min(row.ln_b - region.ln_instrument_b, 0.0) - ln_tolerance + 0.7, 1.0)
    inverse_w2 = (1 + 0.38 * e_folds * saturation) * inverse_b**2 + 1 / region.instrument_b_kms**2
    line.spacing_kms = math.pi / math.sqrt(e_folds * inverse_w2)


@inlined
def _switch_off(tables: LineTables, row: Record) -> None:
    """Its lines then reach nothing."""
    if not row.is_absent:
        row.is_absent = 1
        for k in tables.line_order[row.first_line : row.stop_line]:
            tables.lines[k].lo = math.inf
            tables.lines[k].hi = -math.inf


@helper
def update_rows(tables: LineTables, rows: Ints, tolerance_factor: float) -> bool:
    """Bring some components up to date with `tables.values`. False if the members of a sum exceed its total."""
    ln_factor = math.log(tolerance_factor)
    for r in rows:
        row = tables.rows[r]
        if tables.values[row.switch] == 0:
            _switch_off(tables, row)
            continue
        row.is_absent = 0
        if not _update_column(tables, row):
            return False
        _update_width(tables, row)
        for k in range(row.first_line, row.stop_line):
            _shape_line(tables, row, tables.lines[tables.line_order[k]], tolerance_factor, ln_factor)
    return True


@inlined
def line_gains(tables: LineTables, line: Record) -> tuple[float, float, float]:
    """∂centre/∂constant, ∂centre/∂shift and ∂ln width/∂ln b."""
    constant = tables.values[tables.rows[line.row].constant]
    return (
        line.shift1 + 2 * constant * line.shift2,
        1 - tables.regions[line.region].shift / C_KMS,
        line.ln_b_gain,
    )


@inlined
def apply_chain_rule(tables: LineTables, rows: Ints, quantity_slopes: Floats, value_slopes: Floats) -> None:
    for r in rows:
        if tables.rows[r].is_absent:
            continue
        for link in tables.links[tables.rows[r].first_link : tables.rows[r].stop_link]:
            value_slopes[link.value] += link.derivative * quantity_slopes[link.quantity]

"""From parameter values to each component's N and b and each line's shape, and back by the chain rule."""

import math

from hpcvp.absorber.kernel.records import CONSTANT, LN_B, LN_N, VELOCITY, Gas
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
def _update_column(gas: Gas, row: Record) -> bool:
    values, links = gas.values, gas.links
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
def _update_width(gas: Gas, row: Record) -> None:
    tied = math.exp(2 * gas.values[row.b])
    varying = tied * (row.b2_share + row.b2_per_fraction * gas.values[row.fraction])
    squared = max(row.b2_constant + varying, row.b2_floor)
    gain = 1 / squared if squared > row.b2_floor else 0.0
    row.b_kms, row.ln_b = math.sqrt(squared), 0.5 * math.log(squared)
    gas.links[row.first_link + B_LINK].derivative = gain * varying
    gas.links[row.first_link + FRACTION_LINK].derivative = gain * tied * row.b2_per_fraction / 2


@inlined
def _shape_line(gas: Gas, row: Record, line: Record, slack: float, ln_slack: float) -> None:
    """Place a line, and choose the isotopes, windows and sample spacing that it needs at these values."""
    region = gas.regions[line.region]
    constant, shift = gas.values[row.constant], gas.values[region.shift]
    line.centre = line.origin + gas.values[row.z] + shift * (1 - shift * (0.5 / C_KMS))
    line.centre += constant * (line.shift1 + constant * line.shift2)
    if line.is_limit:
        line.tau0, line.width_kms, line.spacing_kms = line.strength * row.column, line.ramp_kms, line.ramp_kms / 8
        line.core_kms = line.wing_kms = 1e6
        line.lo, line.hi = -math.inf, line.centre
        return
    tolerance, ln_tolerance = slack * region.tolerance, ln_slack + region.ln_tolerance
    inverse_b = 1 / row.b_kms
    tau0 = line.strength * row.column * inverse_b
    ln_tau0 = line.ln_strength + row.ln_column - row.ln_b
    saturation = math.log(1 + 0.6 * tau0) if tau0 > 0.3 else 0.6 * tau0

    sharpness = math.sqrt(1 + saturation) * inverse_b
    chosen, error_unit = line.first_rule, min(tau0, 1.0)
    while chosen < line.stop_rule - 1:
        rule = gas.rules[chosen]
        error = error_unit * rule.error
        for _ in range(rule.order):
            error *= sharpness
        if error < tolerance:
            break
        chosen += 1
    rule = gas.rules[chosen]
    line.first_node, line.stop_node, line.spread_kms = rule.first_node, rule.stop_node, rule.spread_kms
    line.ln_b_gain = 1 / (1 + rule.widening_kms2 * inverse_b**2)
    narrowing = math.sqrt(line.ln_b_gain)
    line.width_kms, line.tau0, line.tolerance = row.b_kms / narrowing, tau0 * narrowing, tolerance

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


@helper
def update_rows(gas: Gas, rows: Ints, slack: float) -> bool:
    """Bring some components up to date with `gas.values`. False if the members of a sum exceed its total."""
    ln_slack = math.log(slack)
    for r in rows:
        row = gas.rows[r]
        if not _update_column(gas, row):
            return False
        _update_width(gas, row)
        for k in range(row.first_line, row.stop_line):
            _shape_line(gas, row, gas.lines[gas.line_order[k]], slack, ln_slack)
    return True


@inlined
def line_gains(gas: Gas, line: Record) -> tuple[float, float, float]:
    """∂centre/∂constant, ∂centre/∂shift and ∂ln width/∂ln b."""
    constant = gas.values[gas.rows[line.row].constant]
    return (
        line.shift1 + 2 * constant * line.shift2,
        1 - gas.values[gas.regions[line.region].shift] / C_KMS,
        line.ln_b_gain,
    )


@inlined
def apply_chain_rule(gas: Gas, rows: Ints, quantity_slopes: Floats, value_slopes: Floats) -> None:
    for r in rows:
        for link in gas.links[gas.rows[r].first_link : gas.rows[r].stop_link]:
            value_slopes[link.value] += link.derivative * quantity_slopes[link.quantity]

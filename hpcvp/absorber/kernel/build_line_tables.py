"""Lay a model's components and lines out as the records that the compiled code reads."""

import math
from collections.abc import Mapping

import numpy as np

from hpcvp.absorber.kernel import isotope_quadrature
from hpcvp.absorber.kernel.line_shapes import LINKS
from hpcvp.absorber.kernel.records import (
    CONTINUUM,
    LINE,
    LINK,
    LN_N,
    NODE,
    QUANTITIES,
    REGION,
    ROW,
    RULE,
    SHIFT,
    SLOPE,
    ZERO,
    LineTables,
    record_array,
)
from hpcvp.absorber.model.atomic_data import C_KMS, Transition
from hpcvp.absorber.model.components import SMALLEST_B_KMS, Kind, Model, Term
from hpcvp.absorber.model.coordinates import Coordinates
from hpcvp.absorber.model.line_selection import Placed
from hpcvp.arrays import Records

ONE = "(one)"  # names the value 1, as None does the value 0
REGION_QUANTITIES = {Kind.CONTINUUM: CONTINUUM, Kind.SLOPE: SLOPE, Kind.ZERO: ZERO, Kind.SHIFT: SHIFT}


def _rows(model: Model, index: Mapping[str | None, int], links: list[dict]) -> Records:
    rows: list[dict] = []
    for r, component in enumerate(model.components):
        times, over = component.scaled_by or (None, None)
        fraction = component.broadening.thermal_fraction if component.broadening else None
        names = {"b": component.b, "fraction": fraction, "log_n": component.log_n, "times": times, "over": over}
        names |= {"z": component.z, "constant": component.constant}
        row: dict[str, float] = {field: index[name] for field, name in names.items()}
        row["switch"] = index[component.switch or ONE]
        row["first_link"] = len(links)
        for field, (quantity, slope) in LINKS.items():
            links.append({"quantity": QUANTITIES * r + quantity, "value": row[field], "derivative": slope})
        row["first_minus"] = len(links)
        links += [{"quantity": QUANTITIES * r + LN_N, "value": index[name]} for name in component.minus]
        row["stop_link"] = len(links)
        row["b2_constant"], row["b2_share"], row["b2_per_fraction"] = model.b_terms(component)
        # Just under the floor, so that a leader resting on its lower limit keeps its derivative.
        rows.append(row | {"b2_floor": max(component.b_floor_kms, SMALLEST_B_KMS) ** 2 * (1 - 1e-9)})
    return record_array(ROW, rows)


def _regions(model: Model, index: Mapping[str | None, int], links: list[dict]) -> Records:
    regions = []
    for owner, region in enumerate(model.regions, len(model.components)):
        first_link = len(links)
        unit_continuum = () if region.continuum else (Term(Kind.CONTINUUM, ONE),)
        for term in (*unit_continuum, *region.terms):
            quantity = QUANTITIES * owner + REGION_QUANTITIES[term.quantity]
            links.append({"quantity": quantity, "value": index[term.parameter], "derivative": term.coefficient})
        regions.append({"first_quantity": QUANTITIES * owner, "first_link": first_link, "stop_link": len(links)})
    return record_array(REGION, regions)


def _lyman_edge(model: Model, limit: Transition) -> dict[str, float]:
    """The continuum takes over where the listed Lyman lines end, since those beyond merge at the same mean τ."""
    last, next_to_last = (t.wavelength_a for t in model.atomic.transitions("HI")[1:3])
    edge_a, ramp_kms = (last, C_KMS * (next_to_last / last - 1)) if last < 920 else (limit.wavelength_a, 20.0)
    strength = limit.oscillator_strength * (edge_a / 911.7536) ** 3
    return {"is_limit": 1, "strength": strength, "ramp_kms": ramp_kms, "offset": C_KMS * math.log(edge_a)}


def _transition_fields(model: Model, transition: Transition, rules: list[dict], nodes: list[dict]) -> dict[str, float]:
    fields: dict[str, float] = {"first_rule": len(rules), "first_node": len(nodes), "stop_node": len(nodes) + 1}
    for rule in isotope_quadrature.rules(transition):
        bounds = {"first_node": len(nodes), "stop_node": len(nodes) + len(rule.shares)}
        rules.append(vars(rule) | bounds | {"spread_kms": np.abs(rule.offsets_kms).max()})
        nodes += [
            {"offset_kms": v, "share": w, "root_share": w**0.5}
            for v, w in zip(rule.offsets_kms, rule.shares, strict=True)
        ]
    fields["stop_rule"] = len(rules)
    if transition.is_lyman_limit:
        return fields | _lyman_edge(model, transition)
    fields["shift1"], fields["shift2"] = transition.shift_kms()
    fields |= {"strength": transition.strength, "ln_strength": math.log(transition.strength)}
    return fields | {"offset": C_KMS * math.log(transition.wavelength_a), "damping_kms": transition.damping_kms}


def build_line_tables(model: Model, placed: list[Placed]) -> LineTables:
    """The regions' fields that describe pixels are left for `build_pixel_tables`."""
    coordinates = Coordinates.of(model, model.free + [p for p in model.parameters.values() if not p.free])
    values = np.append(coordinates.field("value"), [0.0, 1.0])
    index: dict[str | None, int] = {p.name: i for i, p in enumerate(coordinates.parameters)}
    index |= {None: len(values) - 2, ONE: len(values) - 1}
    links: list[dict] = []
    rows = _rows(model, index, links)
    regions = _regions(model, index, links)

    rules: list[dict] = []
    nodes: list[dict] = []
    shared = {t: _transition_fields(model, t, rules, nodes) for t in dict.fromkeys(p.transition for p in placed)}
    offsets = [C_KMS * math.log((1 + coordinates.reference_z) / region.lo_a) for region in model.regions]
    entries = ((p, shared[p.transition]) for p in placed)
    lines = record_array(
        LINE, (f | {"row": p.row, "region": p.region, "origin": f["offset"] + offsets[p.region]} for p, f in entries)
    )
    order = np.argsort(lines["row"], kind="stable")
    for owners, owner_of_line in ((rows, lines["row"][order]), (regions, lines["region"])):
        bounds = np.searchsorted(owner_of_line, np.arange(len(owners) + 1))
        owners["first_line"] = bounds[:-1]
        owners["stop_line"] = bounds[1:]
    structure = record_array(RULE, rules), record_array(NODE, nodes)
    indices = np.arange(len(rows)), np.arange(len(rows) + len(regions))
    return LineTables(values, rows, *indices, record_array(LINK, links), lines, order, *structure, regions)

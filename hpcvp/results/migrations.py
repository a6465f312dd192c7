"""All that is known of earlier stored formats. Results need no migration: each format only added to the last.

| Format | Changed |
|---|---|
| 2 | mode jumps, a step size for each block, and the choice of lines in the fingerprint |
| 3 | moments that the ranks sum |
| 4 | an explicit schema and checksums, records of moves and restarts, and fingerprints that use no `repr` |
"""

import hashlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcvp.results.hdf5 import Tree, refuse_holes
from hpcvp.sampling.chain import Chain
from hpcvp.sampling.target import Target

if TYPE_CHECKING:
    from hpcvp.absorber.kernel.likelihood import Likelihood

OLD_DIGESTS = "digests of format 3"  # a key in an identity that `upgraded_identity` has yet to see
LINE_CHOICE = "choice of lines"
STAGE_NAMES = {"scouting": "mode search"}


def _renamed(tree: Tree, **new_names: str) -> Tree:
    return {new_names.get(name, name): value for name, value in tree.items()}


def _from_1_to_2(tree: Tree) -> None:
    chains = tree["chains"]
    chains["explorer_sizes"] = chains["explorer_sizes"][..., None]
    chains["tallies"] = np.zeros((len(chains["streams"]), 0, 2))
    tree["stage"] = {"lessons": [], "explore_every": 1} | tree["stage"]


def _from_2_to_3(tree: Tree) -> None:
    """A stage with no origin pools no moments, and its stored draws give the next covariance."""
    tree["moments"] = np.zeros(0, np.int64)
    tree["stage"]["origin"] = np.zeros(0)


def _stage_of_4(old: Tree, chains: Tree, method: str) -> Tree:
    stage = _renamed(old, size="step_size", axes="cholesky_t", explore_every="move_set_interval")
    stage["name"] = STAGE_NAMES.get(stage["name"], stage["name"])
    counts_restarts = method == "auto" and stage["name"] != "shaping"
    stage["restarts"] = stage["number"] if counts_restarts else 0
    stage["known_basins"] = [
        _renamed(entry, window="span", worth="priority", leaps="jump_rate", visits="visit_rate")
        for entry in stage.pop("lessons")
    ]
    stage["starts"] = np.zeros((0, 0))
    if chains["positions"].shape[1] > len(stage["betas"]):  # each chain was about to go on from its best replica
        best = chains["log_likelihoods"].argmax(axis=1)
        stage["starts"] = chains["positions"][np.arange(len(best)), best]
    return stage | {"known_since": 0, "dropped_basins": []}


def _stage_record_of_4(old: Tree) -> Tree:
    record = _renamed(old, size="step_size", axes="cholesky_t")
    record["name"] = STAGE_NAMES.get(record["name"], record["name"])
    record["mean_log_likelihoods"] = -record.pop("mean_chi2") / 2
    return record | {"moves": {}}


def _from_3_to_4(tree: Tree) -> None:
    identity = json.loads(tree["identity"])
    chains = _renamed(tree["chains"], explorer_sizes="step_sizes", size="shaped_step_size", tallies="jump_counts")
    refuse_holes(tree["trace"]["draws"], chains["positions"])
    tree["identity"] = json.dumps(identity | {OLD_DIGESTS: ""})
    tree["stage"] = _stage_of_4(tree["stage"], chains, identity["method"])
    tree["chains"] = chains | {"moves": {}}
    if tree["sweep"] == 0:  # the counts were still those of the stage before
        tree["chains"]["jump_counts"] = np.zeros((len(chains["streams"]), len(tree["stage"]["known_basins"]), 2))
    tree["history"] = [_stage_record_of_4(record) for record in tree["history"]]
    tree["restarts"] = []
    tree["passed_at"] = 0


_STEPS = (_from_1_to_2, _from_2_to_3, _from_3_to_4)


def upgraded_state(tree: Tree, version: int) -> Tree:
    """A checkpoint's contents in the present format."""
    for step in _STEPS[version - 1 :]:
        step(tree)
    return tree


def fit_step_sizes(chains: list[Chain], count: int) -> None:
    """Format 1 had one step size for a replica, and up to format 3 a model of 31 or 32 parameters had no blocks."""
    for chain in chains:
        if chain.step_sizes.shape[1] != count:
            chain.step_sizes = np.tile(chain.step_sizes[:, :1], count)


class _AsPrinted:
    """Prints as a record did in formats 1 to 3, whatever fields its class has now."""

    def __init__(self, class_name: str, record: object, fields: str, **replaced: Any) -> None:
        values = (f"{name}={replaced.get(name, getattr(record, name))!r}" for name in fields.split())
        self.text = f"{class_name}({', '.join(values)})"

    def __repr__(self) -> str:
        return self.text


def _printed_absorber(likelihood: "Likelihood") -> dict[str, object]:
    model = likelihood.model
    transitions = set()
    for transition in {placed.transition for placed in likelihood.lines}:
        fields = "wavelength_a oscillator_strength gamma_per_s sensitivity wavelength_step_a"
        lines = tuple(_AsPrinted("Line", line, fields) for line in transition.lines)
        printed = _AsPrinted("Transition", transition, "ion lines", lines=lines)
        transitions.add(repr((printed, model.atomic.mass_u(transition.ion))))
    regions = []
    for r in model.regions:
        names = ("sigma_kms",) if hasattr(r.instrument, "sigma_kms") else ("weights", "steps_per_pixel")
        instrument = {name: getattr(r.instrument, name) for name in names} | {"path": None}
        regions.append((r.lo_a, r.hi_a, r.continuum, r.slope, r.pivot_a, r.zero, r.shift, instrument))
    components = []
    for c in model.components:
        tie = c.broadening and _AsPrinted("Broadening", c.broadening, "reference_mass_u given value thermal_fraction")
        fields = "ion log_n z b broadening constant minus scaled_by region b_floor_kms"
        components.append(_AsPrinted("Component", c, fields, broadening=tie))
    fixed = [(p.name, p.value) for p in model.parameters.values() if not p.free]
    return {
        "atomic data": sorted(transitions),
        "model (regions, components, ties or fixed values)": (regions, tuple(components), fixed),
        LINE_CHOICE: (model.line_rule, float(model.everywhere_nf), float(model.lyman_limit_log_n)),
        "priors": [(p.name, p.lower, p.upper, p.gaussian) for p in model.free],
    }


def _printed(target: Any) -> dict[str, object]:
    """By key of the fingerprint: what formats 1 to 3 hashed the `repr` of. Their other hashes are unchanged."""
    if hasattr(target, "likelihood"):
        return _printed_absorber(target.likelihood)
    if hasattr(target, "orbit"):
        return {"priors": target.limits}
    prior = target.density.prior
    return {"priors": (target.names, prior.lower.tolist(), prior.upper.tolist(), prior.periodic.tolist())}


def upgraded_identity(stored: Mapping[str, str], present: Mapping[str, str], target: Target) -> dict[str, str]:
    """A stored run's identity, with each old hash that `target` would have had replaced by its `present` one."""
    identity = dict(stored)
    if identity.pop(OLD_DIGESTS, None) is None:
        return identity
    if LINE_CHOICE in present:  # format 1 did not record it
        identity.setdefault(LINE_CHOICE, present[LINE_CHOICE])
    for key, content in _printed(target).items():
        if identity.get(key) == hashlib.sha256(repr(content).encode()).hexdigest():
            identity[key] = present[key]
    return identity

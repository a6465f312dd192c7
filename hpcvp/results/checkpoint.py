"""A run's state to and from its checkpoint file.

The tables here are the stored schema: each maps a name in the file to the attribute that it holds. To rename an
attribute, change the right side. To change a left side, raise `FORMAT_VERSION` and add a step to `migrations`.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp.ensemble.state import RestartRecord, RunState, StageRecord, Trace, move_table
from hpcvp.errors import InputError
from hpcvp.results import hdf5, migrations
from hpcvp.results.hdf5 import Tree
from hpcvp.sampling.chain import Chain, DroppedBasin, Stage
from hpcvp.sampling.move_log import MoveLog


def _schema(*same: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in same} | renamed


STATE = _schema(
    *("start", "best", "moments", "sweep", "next_check", "seconds", "stage_began"),
    *("passed_at", "reasons", "tested_for_ess", "ess", "rhat"),
)
STAGE = _schema(
    *("name", "sweeps", "draws_per_sweep", "steps_per_draw", "is_last", "burn_in", "step_size", "cholesky_t"),
    *("origin", "betas", "number", "restarts", "starts", "move_set_interval", "known_basins", "known_since"),
)
DROPPED_BASIN = _schema(
    "stage", "point", "headline_means", "shift_sd", "deficit", "log_mass", "log_weight", "is_settled"
)
CHAIN = _schema("positions", "log_likelihoods", "step_sizes", "shaped_step_size", "acceptance", "jump_counts")
TRACE = _schema("draws", "stride")
STAGE_RECORD = _schema(
    *("name", "steps", "seconds", "acceptance", "step_size", "replicas"),
    *("mean_log_likelihoods", "autocorrelation_steps", "cholesky_t", "moves"),
)
RESTART = _schema("stage", "sweep", "draws_kept", "reason")


def _stored(record: object, schema: Mapping[str, str]) -> Tree:
    return {name: getattr(record, attribute) for name, attribute in schema.items()}


def _attributes(tree: Tree, schema: Mapping[str, str]) -> dict[str, Any]:
    return {attribute: tree[name] for name, attribute in schema.items()}


def _tree_of(state: RunState) -> Tree:
    chains: Tree = {name: np.array([getattr(chain, key) for chain in state.chains]) for name, key in CHAIN.items()}
    chains["streams"] = [json.dumps(chain.rng.bit_generator.state) for chain in state.chains]
    chains["moves"] = move_table(state.chains)
    dropped_basins = [_stored(basin, DROPPED_BASIN) for basin in state.stage.dropped_basins]
    return _stored(state, STATE) | {
        "identity": json.dumps(state.identity),
        "stage": _stored(state.stage, STAGE) | {"dropped_basins": dropped_basins},
        "chains": chains,
        "trace": _stored(state.trace, TRACE),
        "history": [_stored(record, STAGE_RECORD) for record in state.history],
        "restarts": [_stored(record, RESTART) for record in state.restarts],
    }


def _chain(chains: Tree, index: int) -> Chain:
    rng = np.random.default_rng()
    rng.bit_generator.state = json.loads(chains["streams"][index])
    moves = MoveLog({name: table[index].tolist() for name, table in chains["moves"].items()})
    return Chain(index, rng, moves=moves, **{key: chains[name][index] for name, key in CHAIN.items()})


def _state_of(tree: Tree) -> RunState:
    dropped = tuple(DroppedBasin(**_attributes(basin, DROPPED_BASIN)) for basin in tree["stage"]["dropped_basins"])
    return RunState(
        identity=json.loads(tree["identity"]),
        stage=Stage(dropped_basins=dropped, **_attributes(tree["stage"], STAGE)),
        chains=[_chain(tree["chains"], index) for index in range(len(tree["chains"]["streams"]))],
        trace=Trace(**_attributes(tree["trace"], TRACE)),
        history=[StageRecord(**_attributes(record, STAGE_RECORD)) for record in tree["history"]],
        restarts=[RestartRecord(**_attributes(record, RESTART)) for record in tree["restarts"]],
        **_attributes(tree, STATE),
    )


def previous_of(path: Path) -> Path:
    """The checkpoint before the one at `path`. It is kept only while a run is unfinished."""
    return path.with_suffix(".previous.h5")


def save(path: Path, state: RunState) -> None:
    # A second link keeps the old file when the new one takes its name. Without links there is no previous one.
    held = path.with_name(f".{path.name}.held")
    try:
        with suppress(OSError):
            held.unlink(missing_ok=True)
            os.link(path, held)
        hdf5.write_checkpoint(path, _tree_of(state))
        if held.exists():
            held.replace(previous_of(path))
        else:
            drop_previous(path)
    finally:
        with suppress(OSError):
            held.unlink()


def drop_previous(path: Path) -> None:
    """Before a result is written, so that an older state can never come to replace it."""
    previous_of(path).unlink(missing_ok=True)


def _read(path: Path) -> RunState:
    return hdf5.read_checkpoint(path, lambda tree, version: _state_of(migrations.upgraded_state(tree, version)))


def load(path: Path) -> RunState:
    """If the file is damaged, the checkpoint before it serves: from there the run gives the same draws again."""
    try:
        return _read(path)
    except hdf5.DamagedFile:
        with suppress(InputError):
            return _read(previous_of(path))
        raise

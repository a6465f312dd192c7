"""A run's state to and from its checkpoint file."""

import json
from pathlib import Path

import numpy as np

from hpcvp.ensemble.state import RunState, StageRecord, Trace
from hpcvp.results import hdf5
from hpcvp.sampling.chain import Chain, Stage

_ARRAYS = ("positions", "log_likelihoods", "explorer_sizes", "size", "acceptance", "tallies")


def save(path: Path, state: RunState) -> None:
    chains = {name: np.array([getattr(chain, name) for chain in state.chains]) for name in _ARRAYS}
    streams = [json.dumps(chain.rng.bit_generator.state) for chain in state.chains]
    parts = {
        "stage": vars(state.stage),
        "trace": {"draws": state.trace.draws, "stride": state.trace.stride},
        "history": [vars(record) for record in state.history],
    }
    hdf5.write_checkpoint(
        path, vars(state) | parts | {"chains": chains | {"streams": streams}, "identity": json.dumps(state.identity)}
    )


def load(path: Path) -> RunState:
    tree = hdf5.read_checkpoint(path)
    chains = []
    if "tallies" not in tree["chains"]:  # format 1 had no leaps, and one step size for each replica
        sizes = tree["chains"]["explorer_sizes"]
        tree["chains"] |= {"explorer_sizes": sizes[..., None], "tallies": np.zeros((len(sizes), 0, 2))}
    for index, stream in enumerate(tree["chains"]["streams"]):
        rng = np.random.default_rng()
        rng.bit_generator.state = json.loads(stream)
        chains.append(Chain(rng, **{name: tree["chains"][name][index] for name in _ARRAYS}))
    parts: hdf5.Tree = {
        "stage": Stage(**tree["stage"]),
        "trace": Trace(**tree["trace"]),
        "history": [StageRecord(**r) for r in tree["history"]],
    }
    parts |= {"chains": chains, "identity": json.loads(tree["identity"])}
    return RunState(**tree | parts)

"""The real controller, fed with draws that a test makes up in place of a sampler's."""

import numpy as np

from hpcvp import Settings
from hpcvp.ensemble import loop, root
from hpcvp.ensemble.world import World
from hpcvp.sampling.density import Density
from hpcvp.sampling.methods import Auto
from hpcvp.sampling.move_set import MoveSet, SearchPlan
from hpcvp.sampling.prior import new_prior
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team

MOST_SWEEPS = 60_000


class Toy(Target):
    """The headline is `a`. The spread of `b` sets a basin's volume."""

    names = ("a", "b")
    headline = ("a",)
    density = Density(0, 0, new_prior(np.full(2, -1e9), np.full(2, 1e9)))
    start = np.zeros(2)

    def __init__(self, **plan):
        self.moves = MoveSet()
        self.moves.plan = SearchPlan(0.03, 100, np.ones(1), 400, **plan)

    def log_likelihood(self, x):
        return 0.0


class Scripted(Auto):
    """`auto` in all but its moves. `script(chain, stage, index, draws)` fills each sweep's draws."""

    def __init__(self, target, script, first_stage, seed=0):
        super().__init__(target, Settings(seed=seed), Team())
        self.script = script
        self.first = first_stage

    def first_stage(self, chains):
        return self.first

    def starting_point(self, index, rng):
        return np.zeros(2)

    def sweep(self, chain, stage, index, draws):
        if index == 0 and len(stage.starts):
            chain.positions[0] = stage.starts[chain.index]
        self.script(chain, stage, index, draws)
        return 1.0


def run_to_the_end(method, chains=4):
    def refuse_to_run_for_ever(state):
        assert state.sweep < MOST_SWEEPS and len(state.history) < 50

    state = loop.begin(method, {}, chains)
    loop.run(World(), loop.RankRole(0, 1, True), method, loop.Coordinator(state, method, id, refuse_to_run_for_ever))
    assert root.final_verdict(state, method).converged
    return state


def in_basin(rng, shape, mean=0.0, deficit=0.0, width=1.0):
    """(..., 3): independent draws of `a`, `b` and the log-likelihood."""
    return rng.standard_normal((*shape, 3)) * [1, width, 1] + [mean, 0, -deficit]

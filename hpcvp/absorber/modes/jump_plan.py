"""Where mode jumps are tried and how often, and what it means if they never succeed."""

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import CONSTANTS
from hpcvp.absorber.modes import catalogue
from hpcvp.absorber.modes.catalogue import BlockBasins
from hpcvp.absorber.moves.cloud_index import NONE, CloudIndex
from hpcvp.absorber.moves.velocity_blocks import Blocks
from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.chain import KnownBasins, Pooled
from hpcvp.sampling.tuning import Tuning

JUMP_STEPS = 70  # about what a mode jump costs, for each coordinate
MANY_TRIES = 50
KEPT_APART = 0.2  # slowness between chains; one chain of four in a basin of its own gives 0.375
# Shares of the constant's variance that lie between basins. R-hat itself shows 0.02.
LEAST_BEARING, NOTABLE_BEARING = 0.005, 0.1


def _with_counts(pooled: Pooled, known: KnownBasins) -> list[BlockBasins]:
    """Each entry with the jumps of this stage added to those of earlier ones."""
    entries = [BlockBasins(**stored) for stored in known]
    return [
        entry._replace(tried=entry.tried + tried, made=entry.made + made)
        for entry, (tried, made) in zip(entries, pooled.jump_counts, strict=True)
    ]


def _never_joined(pooled: Pooled, known: KnownBasins) -> list[BlockBasins]:
    return [entry for entry in _with_counts(pooled, known) if entry.tried >= MANY_TRIES and not entry.made]


class JumpPlanner:
    def __init__(
        self, likelihood: Likelihood, cloud_index: CloudIndex, blocks: Blocks, path_steps: Ints, tuning: Tuning
    ) -> None:
        self.prior = likelihood.density.prior
        self.cloud_index = cloud_index
        self.blocks = blocks
        self.tuning = tuning
        free = likelihood.model.free
        self.constant = next((i for i, parameter in enumerate(free) if parameter.kind in CONSTANTS), None)
        self.constant_name = "" if self.constant is None else free[self.constant].name
        self.visit_costs = path_steps * blocks.coordinate_counts * ~blocks.in_long_blend  # in steps of one coordinate

    def _spans_to_search(self, draws: Floats) -> set[int]:
        """The ranks wait while the root searches. So the more blocks there are, the fewer are searched regardless."""
        limits = self.blocks.limits
        if len(limits) == 1:
            return {0}
        spans = set(range(1, len(limits)))
        unconditional = max(2 * self.tuning.searched_blocks - len(limits), 0)
        if unconditional < len(spans):
            shares = {block: catalogue.slow_share(self.cloud_index, limits[block], draws) for block in spans}
            slowest = sorted(spans, key=lambda block: -shares[block])[:unconditional]
            spans = {*slowest, *(block for block in spans if shares[block] > catalogue.SLOW_SHARE)}
        for index in range(len(limits), len(self.blocks.jump_spans)):
            cut = limits[self.blocks.jump_spans[index].blocks[0], 1]
            if catalogue.is_crossed_slowly(draws[:, self.cloud_index.z], cut):
                spans.add(index)
        return spans

    def _entries_of(self, index: int, draws: Floats, constants: Floats, old: list[BlockBasins]) -> list[BlockBasins]:
        span = self.blocks.jump_spans[index]
        z = self.cloud_index.z
        may_enter = (self.prior.lower[z] < span.limits[1]) & (self.prior.upper[z] > span.limits[0])
        # A jump holds its neighbours still, and so hardly ever succeeds in a long blend.
        if self.blocks.in_long_blend[span.blocks].any() or not may_enter.any():
            return []
        ions = np.nonzero((self.cloud_index.columns[may_enter] != NONE).any(axis=0))[0]
        own = [entry for entry in old if entry.span == index]
        return catalogue.find_entries(self.cloud_index, index, span.limits, ions, draws, constants, own)

    def learn(self, pooled: Pooled, known: KnownBasins, replicas: int) -> KnownBasins:
        old = _with_counts(pooled, known)
        draws, constants = catalogue.training_draws(pooled.draws, self.constant)
        entries = []
        for index in sorted(self._spans_to_search(draws) | {entry.span for entry in old}):
            entries += self._entries_of(index, draws, constants, old)
        budget = self.tuning.mode_jump_time * replicas * float(self.visit_costs.sum())
        per_priority = budget / (sum(entry.priority for entry in entries) or 1)
        counts = {(entry.span, entry.clouds): (entry.tried, entry.made) for entry in old}
        learnt = []
        for entry in entries:
            span = self.blocks.jump_spans[entry.span]
            tried, made = counts.get((entry.span, entry.clouds), (0.0, 0.0))
            jump_cost = JUMP_STEPS * span.coordinate_count**2
            visit_cost = self.visit_costs[span.blocks].sum()
            entry = entry._replace(tried=tried, made=made)
            learnt.append(catalogue.with_rates(entry, per_priority * entry.priority, jump_cost, visit_cost)._asdict())
        return learnt

    def objections(self, pooled: Pooled, known: KnownBasins) -> list[str]:
        """If chains keep to basins that no jump has joined, their shares come from the starts and not from the data."""
        if self.constant is None:
            return []
        for entry in _never_joined(pooled, known):
            limits = self.blocks.jump_spans[entry.span].limits
            slowness, bearing = catalogue.split_between_chains(
                self.cloud_index, entry, limits, pooled.draws, self.constant
            )
            if slowness > KEPT_APART and bearing > LEAST_BEARING:
                return [
                    f"The chains keep to basins that differ in {self.constant_name}, and none of {entry.tried:.0f} "
                    "mode jumps between those succeeded, so their weights are unknown."
                ]
        return []

    def findings(self, pooled: Pooled, known: KnownBasins) -> list[str]:
        tried = sum(entry.tried for entry in _never_joined(pooled, known) if entry.bearing > NOTABLE_BEARING)
        sentence = (
            f"None of {tried:.0f} mode jumps succeeded between some basins that differ in {self.constant_name}. "
            "That is expected if only one of them has weight; a second --seed is a check."
        )
        return [sentence] if tried else []

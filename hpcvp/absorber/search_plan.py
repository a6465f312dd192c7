"""How hot and how long `auto` searches an absorber. The effort changes gradually with the number of parameters."""

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.move_set import SearchPlan
from hpcvp.sampling.tuning import Tuning

LEAST_LADDER_COOLING = 150


def needs_annealing_runs(count: int, tuning: Tuning) -> bool:
    """A small model can afford a ladder to search with. A large one's only eases its barriers."""
    return tuning.ladder_budget // count < tuning.annealing_runs


def ladder(count: int, tuning: Tuning) -> Floats:
    """It loses one replica at a time as the model grows."""
    replicas = int(np.clip(tuning.ladder_budget // count, 1, tuning.most_replicas))
    betas = min(0.7, 1 / (1 + 2.4 / count**0.5)) ** np.arange(replicas)
    return betas[: max(np.count_nonzero(betas > tuning.hottest_beta), 2)]


def plan_search(count: int, step_cost: float, path_steps: int, has_long_blend: bool, tuning: Tuning) -> SearchPlan:
    """`step_cost` is in the units of `Tuning.most_work`, and `path_steps` is the length of a whole path."""
    betas = ladder(count, tuning)
    paths = min(tuning.steps_per_squared_count * count**2, tuning.most_work / step_cost) / path_steps
    saving = tuning.block_saving ** np.interp(count, [tuning.block_saving_from, tuning.block_saving_full], [0, 1])
    least_sweeps = max(int(paths / saving / len(betas)), tuning.least_rough_sweeps)
    if not needs_annealing_runs(count, tuning):
        return SearchPlan(tuning.hottest_beta, max(least_sweeps // 4, LEAST_LADDER_COOLING), betas, least_sweeps)
    return SearchPlan(
        tuning.hottest_beta,
        max(int(paths / tuning.cooling_saving), tuning.least_rough_sweeps // 4),
        betas,
        least_sweeps,
        annealing_runs=tuning.annealing_runs,
        # A long blend gets no mode jumps, so its annealing runs need only be compared.
        mode_search_sweeps=tuning.mode_search_sweeps // (2 if has_long_blend else 1),
        is_rough=has_long_blend,
        crosses_basins=not has_long_blend,
    )

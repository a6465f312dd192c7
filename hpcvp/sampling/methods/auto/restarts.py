"""What `auto` does when its last stage has failed the test, and more of the same would not mend it.

Slow mixing never costs a draw: to begin again until a stretch looks quick would select against the basins that are
slow to leave. The run returns to warm-up only to move a chain, and its last stage is then longer.
"""

import math
from dataclasses import replace

import numpy as np

from hpcvp.sampling import diagnostics
from hpcvp.sampling.chain import Pooled, Restart, Stage
from hpcvp.sampling.methods.auto import schedule
from hpcvp.sampling.methods.auto.basin_choice import trapped_chains, unaccounted_basins
from hpcvp.sampling.target import Target


def _cooling_again(target: Target, stage: Stage, pooled: Pooled) -> Stage:
    first = schedule.cooling(target, len(pooled.draws))
    again = schedule.following(stage, first.name, first.sweeps)
    return replace(again, betas=first.betas, restarts=stage.restarts + 1)


def return_to_the_best_fit(target: Target, stage: Stage, pooled: Pooled) -> Restart | None:
    """Half of the chains go back, so that the two basins are then compared as any others are."""
    levels = pooled.log_likelihoods[:, pooled.draws.shape[1] // 2 :].mean(axis=1)
    if levels.max() >= target.lowest_plausible(pooled.best[-1]):
        return None
    starts = pooled.draws[:, -1].copy()
    starts[::2] = pooled.best[:-1]
    reason = "Every chain had lost the basin of the best fit, so warm-up was begun again with half of them there."
    return Restart(replace(_cooling_again(target, stage, pooled), starts=starts), reason)


def free_trapped_chains(target: Target, stage: Stage, pooled: Pooled) -> Restart | None:
    trapped = trapped_chains(target, stage, pooled)
    if not trapped:
        return None
    starts = pooled.draws[:, -1].copy()
    starts[list(trapped)] = np.resize(np.delete(starts, list(trapped), axis=0), (len(trapped), starts.shape[1]))
    dropped = (*stage.dropped_basins, *trapped.values())
    reason = (
        f"{len(trapped)} of {len(starts)} chains lay up to {2 * max(b.deficit for b in trapped.values()):.0f} above "
        f"the best in {target.misfit_name}, in basins that have no weight or that give the same result. "
        "They were moved, and warm-up was begun again."
    )
    return Restart(replace(_cooling_again(target, stage, pooled), starts=starts, dropped_basins=dropped), reason)


def revisit_dropped_basins(target: Target, stage: Stage, pooled: Pooled) -> Restart | None:
    """A chain that starts in such a basin either leaves it, or disagrees with the others until jumps weigh it."""
    basins = unaccounted_basins(target, stage, pooled)[: len(pooled.draws) // 2]
    if not basins:
        return None
    starts = pooled.draws[:, -1].copy()
    starts[: len(basins)] = [basin.point for basin in basins]
    still_dropped = tuple(old for old in stage.dropped_basins if not any(old is basin for basin in basins))
    survey = replace(
        schedule.survey_from(target, stage, starts), restarts=stage.restarts + 1, dropped_basins=still_dropped
    )
    reason = f"Warm-up was begun again, to put chains in {len(basins)} basin(s) that it had left without a weight."
    return Restart(survey, reason)


def change_the_moves(target: Target, stage: Stage, pooled: Pooled, ess: float) -> Restart | None:
    """Where the chains mix slowly: more of the move set, and jumps between the basins that their draws show."""
    tuning = target.tuning
    chains = len(pooled.draws)
    expected = tuning.slow_ess * min(pooled.sweeps / stage.sweeps, 3) * max(chains / tuning.usual_chains, 1)
    ess = min(ess, float(diagnostics.bulk_ess(pooled.log_likelihoods)))
    if ess >= expected:
        return None
    known = target.moves.learn_basins(pooled, stage.known_basins)
    interval = min(stage.move_set_interval, tuning.short_interval)
    # A posterior that was taken for smooth now owes the least length of a rough one.
    least = interval * schedule.least_rough_sweeps(target, chains)
    if not known and interval == stage.move_set_interval and stage.sweeps >= least:
        return None
    extended = replace(
        stage,
        sweeps=max(math.ceil(tuning.extension * pooled.sweeps), least),
        move_set_interval=interval,
        known_basins=known,
        known_since=pooled.sweeps,
    )
    change = "jumps between the basins that they showed" if known else "more sweeps of the moves that cross basins"
    reason = f"The chains mixed slowly (ESS {ess:.0f}), so the run went on, longer and with {change}."
    return Restart(extended, reason)

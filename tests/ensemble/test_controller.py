"""When a run stops, goes on or starts again, and which basins it leaves."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from ensemble.made_up import Scripted, Toy, in_basin, run_to_the_end

from hpcvp.absorber.search_plan import plan_search
from hpcvp.ensemble import root
from hpcvp.results.assembly import Findings, assemble
from hpcvp.sampling.chain import Pooled, Stage
from hpcvp.sampling.methods.auto import replicas, schedule
from hpcvp.sampling.methods.auto.basin_choice import choose_starts, trapped_chains
from hpcvp.sampling.tuning import Tuning

SMOOTH = Stage("sampling", 100, draws_per_sweep=20, is_last=True, move_set_interval=24)
ROUGH = Stage("sampling", 400, is_last=True, burn_in=0.1)
MINOR_MEAN, MINOR_SHARE = 3.0, 0.2


def summary_of(state, method):
    return assemble(state, method, lambda sample: Findings({}), {"ranks": 1})[0].summary


def two_state_run(seed):
    """80% N(0, 1) and 20% N(3, 1), with stays of 400 and 100 sweeps, in a run that was taken for smooth."""
    rng = np.random.default_rng(seed)
    is_minor = rng.random(4) < MINOR_SHARE
    visits = []

    def script(chain, stage, index, draws):
        is_minor[chain.index] ^= chain.rng.random() < (1 / 100 if is_minor[chain.index] else 1 / 400)
        visits.append(is_minor[chain.index])
        draws[:] = in_basin(chain.rng, (len(draws),), MINOR_MEAN * is_minor[chain.index])

    state = run_to_the_end(Scripted(Toy(), script, SMOOTH, seed))
    return state, any(visits)


def test_a_minor_basin_that_was_seen_is_not_thrown_away():
    runs = [two_state_run(seed) for seed in range(20)]
    states = [state for state, has_visited in runs if has_visited]
    means = np.array([state.trace.draws[..., 0].mean() for state in states])
    assert len(states) >= 14  # the others have a chance of 15% each
    assert means.mean() == pytest.approx(MINOR_SHARE * MINOR_MEAN, abs=3 * means.std(ddof=1) / np.sqrt(len(means)))
    assert means.std() < 0.15
    for state in states:
        assert not state.history and all(record.draws_kept for record in state.restarts)
    assert sum(state.stage.move_set_interval == 2 for state in states) >= 12


def healthy(chain, stage, index, draws):
    draws[:] = in_basin(chain.rng, (len(draws),))


def test_a_healthy_run_is_confirmed_within_its_least_length():
    method = Scripted(Toy(), healthy, SMOOTH)
    state = run_to_the_end(method)
    assert (state.passed_at, state.sweep) == (80, 100)
    assert summary_of(state, method)["restarts"] == []


def test_a_pass_that_fresh_draws_contradict_does_not_end_the_run(monkeypatch):
    def script(chain, stage, index, draws):
        draws[:] = in_basin(chain.rng, (len(draws),), mean=0.2 * (80 <= index < 100))

    reasons = []
    check = root.check
    monkeypatch.setattr(root, "check", lambda state, *rest: (check(state, *rest), reasons.append(state.reasons)))
    state = run_to_the_end(Scripted(Toy(), script, SMOOTH))
    assert reasons[0] == [root.UNCONFIRMED] and "did not confirm the mean of a" in reasons[1][0]
    assert state.sweep >= 1.25 * state.passed_at > 125


def stays_where_it_is(basins):
    """A script. Each basin is known by its mean of `a`, and gives its deficit and its width."""

    def script(chain, stage, index, draws):
        mean = min(basins, key=lambda mean: abs(mean - chain.positions[0, 0]))
        draws[:] = in_basin(chain.rng, (len(draws),), mean, *basins[mean])

    return script


def test_a_chain_in_a_basin_of_no_weight_is_moved_and_the_summary_says_so():
    starts = np.array([[0.0, 0], [0, 0], [0, 0], [20, 0]])
    script = stays_where_it_is({0: (0, 1), 20: (30, 1)})
    method = Scripted(Toy(is_rough=True), script, replace(ROUGH, starts=starts))
    state = run_to_the_end(method)
    summary = summary_of(state, method)
    assert [stage["name"] for stage in summary["stages"]] == ["sampling", "cooling", "survey", "sampling"]
    assert state.stage.sweeps > ROUGH.sweeps
    (restart,), (basin,) = summary["restarts"], summary["dropped_basins"]
    assert not restart["draws_kept"] and restart["reason"] in summary["findings"] and "1 of 4" in restart["reason"]
    assert (basin["delta_chi2"], basin["log_weight"], basin["shift_sd"]) == pytest.approx((60, -30, 20), rel=0.15)


def pooled_from(draws, **rest):
    return Pooled(draws[..., :2], draws[..., 2], **rest)


@pytest.mark.parametrize(
    ("mean", "width", "is_left"),
    [(5.0, 1.0, True), (0.0, np.exp(20), True), (5.0, np.exp(20), False)],
    ids=["no weight", "no difference", "weight and difference"],
)
def test_a_worse_fit_alone_does_not_condemn_a_chain(mean, width, is_left):
    rng = np.random.default_rng(0)
    draws = in_basin(rng, (4, 400))
    draws[2] = in_basin(rng, (400,), mean, deficit=20, width=width)
    assert list(trapped_chains(Toy(), ROUGH, pooled_from(draws))) == [2] * is_left


def test_chains_that_have_all_lost_the_best_fit_go_back_to_it():
    class Bounded(Toy):
        def lowest_plausible(self, best_log_likelihood):
            return best_log_likelihood - 22

    script = stays_where_it_is({0: (0, 1), 20: (30, 1)})
    state = run_to_the_end(Scripted(Bounded(is_rough=True), script, replace(ROUGH, starts=np.full((4, 2), 20.0))))
    assert "lost the basin of the best fit" in state.restarts[0].reason
    assert abs(state.trace.draws[..., 0].mean()) < 0.2


def mode_search(*rivals):
    """Two chains of four annealing runs each. The first chain's later runs lie in the given basins."""
    rng = np.random.default_rng(0)
    runs = in_basin(rng, (2, 4, 120))
    for replica, rival in enumerate(rivals, 1):
        runs[0, replica] = in_basin(rng, (120,), *rival)
    stage = Stage("mode search", 480, betas=np.ones(4))
    return choose_starts(Toy(), stage, pooled_from(runs.reshape(2, 480, 3)))


def test_an_annealing_run_that_fits_worse_but_may_weigh_more_gets_a_chain():
    starts, dropped = mode_search((20.0, 17.0, np.exp(18)))
    assert sorted(starts[:, 0] > 10) == [False, True] and not dropped


def test_an_annealing_run_of_no_weight_is_left_and_recorded():
    starts, (basin,) = mode_search((20.0, 17.0, 1.0))
    assert (starts[:, 0] < 10).all() and basin.is_settled and basin.log_weight == pytest.approx(-17, abs=1)


def test_a_basin_left_for_want_of_chains_is_objected_to_until_a_chain_has_been_there():
    _, (basin,) = mode_search((20.0, 1.0, 1.0), (-20.0, 2.0, 1.0))
    stage = replace(ROUGH, dropped_basins=(basin,))
    visited = []

    def leaves_at_once(chain, stage, index, draws):
        visited.append(chain.positions[0, 0] < -10)
        healthy(chain, stage, index, draws)

    method = Scripted(Toy(), leaves_at_once, stage)
    draws = in_basin(np.random.default_rng(0), (4, 400))
    assert "may have weight" in " ".join(method.objections(stage, pooled_from(draws)))
    state = run_to_the_end(method)
    assert any(visited) and not state.stage.dropped_basins and len(state.restarts) == 1


@pytest.mark.parametrize("chains", [4, 5, 6, 7, 8, 11, 12, 13, 64, 1024])
def test_more_chains_never_search_less(chains):
    target = Toy(annealing_runs=4)

    def effort(count):
        stage = schedule.cooling(target, count)
        heats = np.concatenate([replicas.heats(target, index, stage) for index in range(count)])
        at_least = [np.sum(heats >= heat) for heat in (1.0, 0.7, 0.4)]
        return np.array([*at_least, count * schedule.least_rough_sweeps(target, count)])

    assert (effort(chains) >= effort(4)).all() and effort(4)[0] == 4


def test_the_effort_has_no_cliff_at_a_parameter_count():
    plans = [plan_search(count, 100.0, min(12 + count, 80), False, Tuning()) for count in range(4, 400)]
    for fewer, more in pairwise(plans):
        assert abs(len(more.betas) - len(fewer.betas)) <= 1
        assert 0.6 < len(more.betas) * more.least_sweeps / (len(fewer.betas) * fewer.least_sweeps) < 1.5
        assert 0.6 < more.cooling_sweeps / fewer.cooling_sweeps < 1.5

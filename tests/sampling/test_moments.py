"""Covariances from summed moments, against NumPy's from the draws themselves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcvp.sampling.adaptation import cholesky_t_of
from hpcvp.sampling.function_target import FunctionTarget
from hpcvp.sampling.moments import Moments
from hpcvp.sampling.moves.multiple_try import runs_of


def moments_of(draws, cholesky_t, blocks=None, origin=0.0, periodic=()):
    density = FunctionTarget(lambda x: 0.0, {str(i): (0, 1) for i in range(len(cholesky_t))}, periodic).density
    moments = Moments(density, np.full(len(cholesky_t), origin), cholesky_t, blocks)
    moments.add(draws)
    return moments


def covariance_from(*arguments, **options):
    cholesky_t = moments_of(*arguments, **options).reestimated_cholesky_t()
    return cholesky_t.T @ cholesky_t


def test_a_covariance_from_many_draws_is_theirs_whatever_the_units_and_the_origin():
    covariance = np.array([[1e-8, 0.9e-2], [0.9e-2, 1e4]])
    draws = np.random.default_rng(0).standard_normal((20_000, 2)) @ cholesky_t_of(covariance) + [3e-3, -5e3]
    assert covariance_from(draws, cholesky_t_of(np.diag([1e-8, 1e4]))) == pytest.approx(np.cov(draws.T), rel=1e-3)


def test_rounding_does_not_thicken_a_thin_ridge():
    cholesky_t = np.array([[1.0, 1.0], [0.0, 1e-6]])
    draws = np.random.default_rng(0).standard_normal((5000, 2)) @ cholesky_t
    learnt = moments_of(draws, cholesky_t).reestimated_cholesky_t()
    assert np.linalg.norm(learnt @ [1, -1]) == pytest.approx(np.std(draws @ [1, -1]), rel=0.01)


def test_chains_that_never_moved_leave_the_shape_as_it_was():
    previous = np.array([[4.0, 1.9], [1.9, 1.0]])
    covariance = covariance_from(np.ones((500, 2)), cholesky_t_of(previous))
    assert covariance / covariance[0, 0] == pytest.approx(previous / previous[0, 0])


def test_an_angle_is_measured_across_its_seam():
    offsets = 0.02 * np.random.default_rng(0).standard_normal((5000, 1))
    covariance = covariance_from(offsets % 1, np.array([[0.02]]), origin=0.99, periodic=["0"])
    assert covariance[0, 0] == pytest.approx(offsets.var(), rel=0.01)


def test_draws_far_beyond_the_old_covariance_widen_it_without_overflow():
    draws = 1e12 * np.random.default_rng(0).standard_normal((1000, 2))
    assert (np.linalg.eigvalsh(covariance_from(draws, np.eye(2))) > 1e5).all()


@given(st.permutations(range(6)), st.integers(0, 6))
def test_the_sums_do_not_depend_on_how_sweeps_are_dealt_to_ranks(order, cut):
    sweeps, cholesky_t = np.random.default_rng(0).standard_normal((6, 10, 3)), np.triu(np.full((3, 3), 0.3))
    alone, first, second = (moments_of(np.zeros((0, 3)), cholesky_t) for _ in range(3))
    for index, dealt in enumerate(order):
        alone.add(sweeps[index])
        (first if index < cut else second).add(sweeps[dealt])
    assert np.array_equal(second.hand_over() + first.hand_over(), alone.sums) and alone.sums[0] == 60
    assert not first.sums.any()


def test_blocks_keep_a_covariance_that_has_their_shape_and_cost_only_its_entries():
    rng, blocks = np.random.default_rng(0), np.array([2, 0, 1, 1, 2, 3, 0, 3, 1])
    allowed = (blocks[:, None] == blocks) | (blocks[:, None] == 0)
    truth, before = rng.standard_normal((2, 9, 9)) * allowed + 3 * np.eye(9)
    cholesky_t = cholesky_t_of(truth.T @ truth, blocks)
    assert cholesky_t.T @ cholesky_t == pytest.approx(truth.T @ truth)
    moments = moments_of(rng.standard_normal((50_000, 9)) @ truth, cholesky_t_of(before.T @ before, blocks), blocks)
    learnt = moments.reestimated_cholesky_t()
    assert learnt.T @ learnt == pytest.approx(truth.T @ truth, abs=0.5)
    assert len(moments.rows) == np.triu(allowed | allowed.T).sum()
    covered = np.zeros((9, 9), bool)
    for row, first, stop in runs_of(learnt):
        covered[row, first:stop] = True
    assert (covered == (learnt != 0)).all() and not covered[~allowed].any()

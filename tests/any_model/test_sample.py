import math
import subprocess
import sys

import numba
import numpy as np
import pytest

import hpcvp
from hpcvp.cli.launch import find_mpiexec
from hpcvp.errors import DensityError, InputError
from hpcvp.sampling.diagnostics import mcse

BOX = {"a": (-8.0, 8.0), "b": (-8.0, 8.0)}
METHODS = ["auto", "mtm", "metropolis"]
SIGMAS = 4


def correlated(x):
    """Means 1 and -2, unit variances, correlation 0.6."""
    a, b = x[0] - 1, x[1] + 2
    return -(a * a - 1.2 * a * b + b * b) / 1.28


COMPILED = numba.njit(correlated)


def converged_draws(density, bounds, folder, **options):
    summary = hpcvp.sample(density, bounds, folder, max_time=120, **options)
    assert summary["converged"], summary["reasons"]
    return hpcvp.load_result(folder).draws


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < SIGMAS * mcse(values.astype(float))


@pytest.mark.parametrize("method", METHODS)
def test_a_correlated_gaussian(tmp_path, method):
    draws = converged_draws(COMPILED, BOX, tmp_path, method=method)
    a, b = draws["a"] - 1, draws["b"] + 2
    for values, expected in ((a, 0), (b, 0), (a * a, 1), (b * b, 1), (a * b, 0.6)):
        assert_mean(values, expected)


def test_plain_python_gives_the_same_draws_as_numba(tmp_path):
    plain = converged_draws(correlated, BOX, tmp_path / "plain")
    np.testing.assert_allclose(plain["a"], converged_draws(COMPILED, BOX, tmp_path / "numba")["a"], atol=1e-8)


@numba.njit
def at_the_edges(x):
    """An exponential against its lower limit, a von Mises across the cut, and a uniform that ends at 0.5."""
    return -x[0] + 8 * math.cos(x[1]) if x[2] < 0.5 else -math.inf


@pytest.mark.parametrize("method", METHODS)
def test_limits_angles_and_zero_density(tmp_path, method):
    bounds = {"x": (0, 20), "angle": (0, 2 * math.pi), "u": (0, 1)}
    draws = converged_draws(at_the_edges, bounds, tmp_path, periodic=["angle"], method=method)
    assert_mean(draws["x"], 1.0)
    assert_mean(draws["u"], 0.25)
    assert_mean(np.sin(draws["angle"]), 0.0)
    assert_mean(np.cos(draws["angle"]), 0.935235)  # I1(8) / I0(8)
    rows = hpcvp.read_summary(tmp_path)["parameters"]
    assert rows["angle"]["sd"] < 0.45
    assert (rows["x"]["limits_reached"], rows["angle"]["limits_reached"]) == (["lower"], [])


@numba.njit
def two_modes(x):
    """A narrow mode with 30% of the mass, far from a wide one."""
    narrow = math.log(0.3 / 0.05**2) - ((x[0] - 5) ** 2 + (x[1] - 5) ** 2) / (2 * 0.05**2)
    wide = math.log(0.7 / 0.3**2) - ((x[0] + 4) ** 2 + (x[1] + 3) ** 2) / (2 * 0.3**2)
    return np.logaddexp(narrow, wide)


def test_auto_weighs_two_distant_modes(tmp_path):
    assert_mean(converged_draws(two_modes, BOX, tmp_path)["a"] > 0, 0.3)


@numba.njit
def needle(x):
    """A ridge a billionth of the range across, and a thousand times as long."""
    return -(((x[0] + x[1] - 1) / 1e-8) ** 2 + ((x[0] - x[1] - 3) / 1e-5) ** 2) / 2


@pytest.mark.parametrize("method", ["auto", "mtm"])
def test_a_posterior_far_narrower_than_its_limits(tmp_path, method):
    summary = hpcvp.sample(needle, BOX, tmp_path, method=method, max_time=120)
    assert summary["converged"], summary["reasons"]
    draws = hpcvp.load_result(tmp_path).draws
    assert_mean(((draws["a"] + draws["b"] - 1) / 1e-8) ** 2, 1.0)
    assert_mean(((draws["a"] - draws["b"] - 3) / 1e-5) ** 2, 1.0)


def gives_nan(x):
    return math.nan if 1 < x[0] < 1.01 else -x[0] * x[0] - x[1] * x[1]


def raises(x):
    if 1 < x[0] < 1.01:
        raise ValueError("no such model")
    return -x[0] * x[0] - x[1] * x[1]


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit])
@pytest.mark.parametrize(("density", "message"), [(gives_nan, "returned nan"), (raises, "ValueError: no such model")])
def test_a_failing_density_is_reported_with_its_values(tmp_path, wrap, density, message):
    with pytest.raises(DensityError, match=rf"(?s){message}.*a = 1\.00\d+, b = "):
        hpcvp.sample(wrap(density), BOX, tmp_path)
    assert not (tmp_path / "summary.json").exists()


@pytest.mark.parametrize(
    ("bounds", "options", "message"),
    [
        ({"a": (1, 0)}, {}, "the lower first"),
        ({"a": (0, math.inf)}, {}, "must be finite"),
        ({"a": 1.0}, {}, "two numbers"),
        ([(0, 1)], {}, "a dict"),
        ({"chain": (0, 1)}, {}, "cannot name a parameter"),
        (BOX, {"periodic": ["c"]}, "not among the parameters"),
        (BOX, {"method": "nuts"}, "method = 'nuts'"),
    ],
)
def test_bad_arguments(tmp_path, bounds, options, message):
    with pytest.raises(InputError, match=message):
        hpcvp.sample(correlated, bounds, tmp_path, **options)


def test_a_resumed_run_gives_the_same_draws_and_refuses_another_density(tmp_path):
    assert not hpcvp.sample(COMPILED, BOX, tmp_path / "halted", max_time=1e-6)["converged"]
    with pytest.raises(InputError, match="density or its data"):
        hpcvp.sample(lambda x: 2 * correlated(x), BOX, tmp_path / "halted")
    resumed, whole = (converged_draws(COMPILED, BOX, tmp_path / name) for name in ("halted", "whole"))
    np.testing.assert_array_equal(resumed["a"], whole["a"])


SCRIPT = """
import sys, hpcvp
from mpi4py import MPI
def density(x):
    if sys.argv[2] == "fail" and MPI.COMM_WORLD.rank == 1 and 1 < x[0] < 1.01:
        return float("nan")
    return -abs(x[0])
hpcvp.sample(density, {"a": (-8, 8)}, sys.argv[1], method="mtm")
"""


def on_two_ranks(folder, mode):
    command = [find_mpiexec(), "-n", "2", sys.executable, "-c", SCRIPT, folder, mode]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)


def test_two_ranks_give_the_draws_of_one(tmp_path):
    assert on_two_ranks(tmp_path / "two", "work").returncode == 0
    alone = converged_draws(lambda x: -abs(x[0]), {"a": (-8, 8)}, tmp_path / "one", method="mtm")
    result = hpcvp.load_result(tmp_path / "two")
    assert result.summary["ranks"] == 2
    np.testing.assert_array_equal(result.draws["a"], alone["a"])


def test_a_failure_on_one_rank_ends_them_all(tmp_path):
    finished = on_two_ranks(tmp_path, "fail")
    assert finished.returncode != 0
    assert "returned nan at a = 1.00" in finished.stderr

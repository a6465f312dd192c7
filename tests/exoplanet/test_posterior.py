from dataclasses import replace
from pathlib import Path

import numpy as np
import orbit_reference
import pytest
from PIL import Image

import hpcvp
from hpcvp.api.orbits import target_of
from hpcvp.exoplanet.orbit import NAMES, TURNS, Campaign, Velocities
from hpcvp.formats.orbit_config import read_orbit
from hpcvp.results.orbit_figures import orbit_figures, write_animation
from hpcvp.sampling import diagnostics

ORBIT = read_orbit(Path(__file__).parents[2] / "configs" / "orbit.toml")
SIGMAS = 4


def stacked(result):
    return np.stack([result.draws[name] for name in NAMES], axis=-1)


def assert_same_means(first, second):
    error = np.hypot(diagnostics.mcse(first), diagnostics.mcse(second))
    np.testing.assert_array_less(np.abs(first.mean(axis=(0, 1)) - second.mean(axis=(0, 1))), SIGMAS * error)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orbit")

    def result(method):
        hpcvp.run(ORBIT, folder / method, method=method, max_time=120)
        return hpcvp.load_result(folder / method)

    return result


@pytest.fixture(scope="module")
def from_emcee():
    target = target_of(ORBIT)
    return orbit_reference.emcee_draws(target.data, target.limits, target.to_users(target.peaks[0].x), 4000)[:, ::5]


@pytest.mark.parametrize("method", ["auto", "mtm", "metropolis"])
def test_the_true_orbit_is_recovered_and_agrees_with_emcee(runs, from_emcee, method):
    result = runs(method)
    assert result.summary["converged"], result.summary["reasons"]
    draws, centre = stacked(result), from_emcee.mean(axis=(0, 1))
    for i, name in enumerate(NAMES):
        row, turn = result.summary["parameters"][name], TURNS.get(name, 0.0)
        miss = row["mean"] - ORBIT.values[name]
        assert abs((miss + turn / 2) % turn - turn / 2 if turn else miss) < 3 * row["sd"], name
        draws[..., i] -= turn and turn * round((row["mean"] - centre[i]) / turn)
    assert_same_means(draws, from_emcee)
    assert_same_means((draws - centre) ** 2, (from_emcee - centre) ** 2)


def test_an_angle_that_straddles_zero_is_summarised_in_one_piece(runs):
    result = runs("auto")
    wrapped = result.draws["periastron_rad"] % (2 * np.pi)
    assert 0.2 < np.mean(wrapped < 1) < 0.8
    circular_sd = np.sqrt(-2 * np.log(abs(np.exp(1j * wrapped).mean())))
    assert result.summary["parameters"]["periastron_rad"]["sd"] == pytest.approx(circular_sd, rel=0.01)


def test_a_circular_orbit_has_a_mean_longitude_but_no_periastron(tmp_path):
    values = ORBIT.values | {"eccentricity": 0.0}
    summary = hpcvp.run(replace(ORBIT, values=values, limits={"eccentricity": (0, 0.02)}), tmp_path, max_time=120)
    assert summary["converged"], summary["reasons"]
    assert any("spread around the circle" in sentence for sentence in summary["findings"])
    turns = summary["mean_longitude_epoch_days"] / values["period_days"] + values["phase"]
    row = summary["derived"]["mean_longitude_rad"]
    assert abs(row["mean"] - (2 * np.pi * turns + values["periastron_rad"]) % (2 * np.pi)) < 3 * row["sd"] < 0.2


@pytest.mark.parametrize(("period", "e"), [(3.7, 0.1), (17.3, 0.75)])
def test_auto_finds_the_period_among_a_thousand_cycles(tmp_path, period, e):
    values = ORBIT.values | {"period_days": period, "eccentricity": e}
    orbit = replace(ORBIT, values=values, limits={}, simulation=Campaign(80, 1200, 2.0, seed=2))
    summary = hpcvp.run(orbit, tmp_path, max_time=120)
    row = summary["parameters"]["period_days"]
    assert summary["converged"], summary["reasons"]
    assert abs(row["mean"] - period) < 3 * row["sd"] < 1e-3 * period


@pytest.fixture(scope="module")
def aliased():
    """Observed at whole days, a circular orbit at 0.4 cycles a day looks just like one at 0.6."""
    values = ORBIT.values | {"period_days": 2.5, "eccentricity": 0.0, "jitter_ms": 0.0}
    nightly = Velocities(np.arange(30.0), np.zeros(30), np.full(30, 3.0))
    limits = {"period_days": (1.3, 5.0), "eccentricity": (0, 0.3)}
    return hpcvp.simulate(replace(ORBIT, values=values, limits=limits, data=nightly))


def test_auto_weighs_two_aliases_by_the_prior_and_says_so(aliased, tmp_path):
    summary = hpcvp.run(aliased, tmp_path, max_time=120)
    longer = (hpcvp.load_result(tmp_path).draws["period_days"] > 2).astype(float)
    assert abs(longer.mean() - 0.6) < SIGMAS * diagnostics.mcse(longer)  # flat in log P: weights go as 1/frequency
    assert any("not all at one period" in sentence for sentence in summary["findings"])


def test_chains_that_miss_an_alias_have_not_converged(aliased, tmp_path):
    summary = hpcvp.run(aliased, tmp_path, method="mtm", max_time=120)
    assert not summary["converged"]
    assert "No chain visited the period" in summary["reasons"][0]
    assert any("fits too" in note for note in hpcvp.fit(aliased)["notes"])


def test_the_figures_show_the_data_and_the_chain_settles(runs, tmp_path):
    result = runs("auto")
    for figure in orbit_figures(result).values():
        residuals = figure.axes[1].containers[0].lines[0].get_ydata()
        assert len(residuals) == 40 and np.std(residuals) < 4
    first, last = orbit_reference.log_likelihood(result.data["settling"][[0, -1]], target_of(ORBIT).data)
    assert first < result.log_likelihood.min() < last
    write_animation(result, tmp_path / "chain.gif")
    assert Image.open(tmp_path / "chain.gif").n_frames == len(result.data["settling"])

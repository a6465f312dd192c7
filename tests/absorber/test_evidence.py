"""What an absorber tells the verdict and the findings: its own quantities, its basins' volumes, its spare clouds."""

import numpy as np
import pytest
from models import absorber

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.modes.catalogue import BlockBasins
from hpcvp.absorber.redundancy import unneeded_shares
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.results.absorber_findings import interpret
from hpcvp.results.assembly import Sample
from hpcvp.sampling.chain import Pooled
from hpcvp.sampling.verdict import judge

STRONG = {"MgII": 12.6, "FeII": 12.4}


def settled(model):
    target = AbsorberTarget(Likelihood(model))
    target.settle_on(target.written)
    return target


def scattered(target, share=1e-3):
    """Four chains of independent draws close to the written values."""
    prior = target.density.prior
    noise = np.random.default_rng(0).standard_normal((4, 300, len(target.names)))
    return target.written + share * np.minimum(prior.upper - prior.lower, 10) * noise


def test_forest_lines_that_have_not_mixed_do_not_hold_up_the_absorber():
    target = settled(hpcvp.hydrogen_absorber(2))
    level = np.random.default_rng(1).standard_normal((4, 300))

    def reasons(unmixed):
        draws = scattered(target)
        draws[0, :, [name.startswith(unmixed) for name in target.names]] += 0.3
        assert "total_log_n_HI" in target.derived(draws)
        return " ".join(judge(target, Pooled(draws, level), 400, every_reason=True).reasons)

    assert reasons("log_n_HI") == ""
    own = reasons("log_n_H2J")
    assert "disagree on total_log_n_H2J" in own and "profiles differ" in own


def test_a_faded_cloud_fills_more_of_the_prior_than_a_detected_one():
    target = settled(absorber([(0, 3, STRONG), (25, 3, STRONG)]))
    faded = np.where([name in ("log_n_MgII_1", "log_n_FeII_1") for name in target.names], 8.5, target.written)
    prior = target.density.prior
    own = target.clouds[1].coordinates
    detected = np.linalg.inv(target.likelihood.information(target.written))[np.ix_(own, own)]
    expected = np.log(prior.upper - prior.lower)[own].sum() - np.linalg.slogdet(2 * np.pi * np.e * detected)[1] / 2
    assert expected > 15
    assert target.log_volume(faded[None]) - target.log_volume(target.written[None]) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("clouds", "unneeded"),
    [
        ([(-12, 3, STRONG), (12, 3, STRONG)], []),
        ([(0, 18, {"MgII": 15.0}), (2, 2.5, {"MgII": 12.8})], ["z_1"]),
        ([(0, 3, STRONG), (0.2, 3, {"MgII": 12.4, "FeII": 12.2})], ["z_1"]),
    ],
    ids=["both plain", "in a black trough", "redundant in a blend"],
)
def test_a_strong_cloud_is_unneeded_if_the_fit_does_without_it(clouds, unneeded):
    target = settled(absorber(clouds, ["MgII 2796", "MgII 2803"] + ["FeII 2382"] * ("FeII" in clouds[0][2]), None))
    draws = np.tile(target.written, (5, 1))
    shares = unneeded_shares(target.likelihood, target.clouds, draws, draws)
    assert [target.names[z] for z, share in shares.items() if share] == unneeded


def test_chains_far_above_the_deepest_minimum_have_not_converged():
    target = settled(absorber([(0, 3, STRONG)]))
    draws = scattered(target, 1e-4)
    parameters = {name: {"ess": 1000, "sd": 1.0} for name in target.names}

    def objections(deficit):
        level = np.full(draws.shape[:2], target.log_likelihood(target.written) - deficit)
        return interpret(target, Sample(draws, draws, level, target.written, parameters, True)).objections

    assert objections(2) == ()
    assert "above the best minimum found" in objections(40)[0]


def test_chains_that_keep_to_basins_which_no_jump_has_joined_are_objected_to():
    target = settled(absorber([(0, 3, STRONG)]))
    cloud = target.clouds[0]
    means = np.array([[target.written[cloud.coordinates] + [v_kms, 0, 0, 0]] for v_kms in (0, 5)])
    basins = np.stack([means, np.full(means.shape, 0.1), np.full(means.shape, 0.99)], axis=1)
    known = [BlockBasins(0, np.arange(2), np.full(2, 0.5), basins, np.zeros(0), 1.0, 1.0, bearing=0.5)._asdict()]
    together = scattered(target)
    apart = together.copy()
    apart[3, :, cloud.z] += 5
    shifted = apart.copy()
    shifted[3, :, 0] += 0.3 * together[..., 0].std()  # too little for R-hat to be sure of

    def pooled(draws, made=0):
        return Pooled(draws, draws[..., 0], jump_counts=np.array([[200, made]]))

    assert "none of 200 mode jumps" in target.moves.objections(pooled(shifted), known)[0]
    for harmless in (pooled(shifted, made=5), pooled(apart), pooled(together)):
        assert target.moves.objections(harmless, known) == []
    assert "None of 200 mode jumps" in target.moves.findings(pooled(together), known)[0]
    assert target.moves.findings(pooled(together, made=5), known) == []

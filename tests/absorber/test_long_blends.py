"""Blends too long for any block, which anchored paths sample. Their exactness is in test_component_moves.py."""

import numpy as np
from models import absorber, long_blend

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.moves import scaled_hmc
from hpcvp.absorber.moves.anchored_scales import AnchoredScales
from hpcvp.absorber.moves.scaled_hmc import NO_REFERENCE
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.sampling.move_log import MoveLog


def test_a_column_hidden_in_a_black_trough_moves_freely_only_when_anchored():
    clouds = [(0, 18, {"MgII": 14.6, "FeII": 12.5}), (2, 2.5, {"MgII": 13.0, "FeII": 12.6})]
    target = AbsorberTarget(Likelihood(absorber(clouds, half_width_kms=80, snr=100)))
    target.settle_on(target.written)
    moves, hidden = target.moves, target.names.index("log_n_MgII_1")
    anchored, rng = AnchoredScales(target.likelihood, moves.scales), np.random.default_rng(0)

    def mean_move(scales):
        ends = np.tile(target.written, (40, 1))
        for x in ends:
            scaled_hmc.run(moves.workspace, scales(x), moves.whole, NO_REFERENCE, x, np.ones(1), 0.3, 20, rng)
        return np.abs(ends[:, hidden] - target.written[hidden]).mean()

    assert mean_move(lambda x: anchored.about(x, rng)) > 0.3 > 5 * mean_move(lambda x: moves.scales)


def test_a_chain_in_a_long_blend_owes_nothing_to_the_chain_before_it():
    """So its draws are the same on any number of ranks, and after resuming."""
    target = AbsorberTarget(Likelihood(long_blend()))
    target.settle_on(target.written)
    assert target.moves.plan.is_rough

    def chain(seed):
        x, rng, sizes = target.written.copy(), np.random.default_rng(seed), np.full(target.moves.step_size_count, 0.3)
        chances = [target.moves.sweep(x, 0.0, 1.0, sizes, rng, MoveLog())[1][0] for _ in range(10)]
        assert np.mean(chances) > 0.5
        return x

    first, other, again = chain(0), chain(1), chain(0)
    assert (first == again).all() and (first != other).all()

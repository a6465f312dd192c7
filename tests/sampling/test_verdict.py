"""Each test of the verdict, made to fire on made-up draws."""

import numpy as np
import pytest
from ensemble.made_up import Scripted, Toy
from scipy.signal import lfilter

from hpcvp import Settings
from hpcvp.sampling.chain import Pooled, Stage
from hpcvp.sampling.methods import StagedMultipleTry
from hpcvp.sampling.team import Team
from hpcvp.sampling.verdict import judge

LAST = np.array([0, 0, 0, 1.0])[:, None]
STAGE = Stage("sampling", 1, is_last=True)


def autoregressive(rho, shape=(4, 1000), seed=0):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], np.random.default_rng(seed).standard_normal(shape), axis=1)


A, B, LEVEL = (autoregressive(0.2, seed=seed) for seed in range(3))


def reasons(a=A, b=B, level=LEVEL, target=None, method=None, best=0.0):
    pooled = Pooled(np.stack([a, b], axis=-1), level, best=np.array([best]))
    objections = method.objections(STAGE, pooled) if method else ()
    return judge(target or Toy(), pooled, 400, objections, every_reason=True).reasons


def toy_with(**methods):
    return type("Changed", (Toy,), {name: staticmethod(method) for name, method in methods.items()})()


def with_slow_tail():
    """The highest 5% of the values all come together, in two stays of each chain."""
    a = A.copy()
    for chain in a:
        order = np.argsort(chain)
        chain[:] = np.insert(chain[np.sort(order[:950])], np.repeat([240, 710], 25), chain[order[950:]])
    return a


FAULTS = {
    "has only 10 draws": {"a": A[:, :10], "b": B[:, :10], "level": LEVEL[:, :10]},
    "disagree on a": {"a": A + LAST},
    "Too few independent draws of a": {"a": autoregressive(0.97)},
    "tails of a are poorly sampled": {"a": with_slow_tail()},
    "disagree on χ²": {"level": LEVEL + LAST},
    "Too few independent draws of χ²": {"level": autoregressive(0.97)},
    "disagree on total": {"b": B + LAST, "target": toy_with(derived=lambda draws: {"total": draws[..., 1]})},
    "χ² is still falling": {"level": LEVEL + np.linspace(0, 0.4, 1000)},
    "far above the best fit": {"best": 50.0, "target": toy_with(lowest_plausible=lambda best: best - 22)},
    "profiles differ at 1 pixels": {"b": B + 2 * LAST, "target": toy_with(predictions=lambda draws: draws)},
    "The pool is full": {"target": toy_with(objections=lambda draws: ["The pool is full."])},
    "not mixed: b": {"b": B + 5 * LAST, "method": StagedMultipleTry(Toy(), Settings(), Team())},
}


def test_healthy_draws_pass_every_test():
    target = toy_with(
        derived=lambda draws: {"total": draws[..., 1]},
        lowest_plausible=lambda best: best - 22,
        predictions=lambda draws: draws,
    )
    assert reasons(target=target, method=StagedMultipleTry(target, Settings(), Team())) == ()


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_named(words):
    assert words in " ".join(reasons(**FAULTS[words]))


def test_one_chain_apart_among_a_thousand_fails_the_run():
    a, b, level = (autoregressive(0.2, (1024, 128), seed) for seed in range(3))
    assert reasons(a, b, level) == ()
    level[700] += 40
    (reason,) = reasons(a, b, level)
    assert "Chain 701 stands apart from the others in χ²" in reason


def test_an_unmixed_parameter_spoils_auto_only_if_it_moves_the_headline_and_no_move_crosses_basins():
    def under_auto(b, crosses_basins):
        return " ".join(reasons(b=b + LAST, method=Scripted(Toy(crosses_basins=crosses_basins), None, STAGE)))

    assert under_auto(B, crosses_basins=False) == ""
    assert under_auto((A + B) / 1.4, crosses_basins=True) == ""
    assert "Parameters that move a have not mixed: b" in under_auto((A + B) / 1.4, crosses_basins=False)

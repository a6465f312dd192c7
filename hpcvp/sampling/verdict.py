"""Whether the chains have converged, and if not, why not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling import diagnostics
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.target import Target

LEAST_DRAWS = 20
HEADLINE_RHAT = 1.01
LABEL_FREE_RHAT, LABEL_FREE_ESS = 1.02, 200
PROFILE_RHAT, PROFILE_DRAWS, PROFILE_NOISE_SHARE = 1.1, 1024, 0.05
PARAMETER_RHAT = 1.05
DRIFT_SIGMAS = 3.0
CHI2 = "χ²"


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[str, ...]
    ess: float  # the smallest among the headline quantities
    rhat: float  # and the largest

    @property
    def converged(self) -> bool:
        return not self.reasons


def _listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _agreement(quantities: dict[str, Floats], most_rhat: float, least_ess: float) -> tuple[list[str], float, float]:
    names, values = np.array(list(quantities)), np.stack(list(quantities.values()), axis=-1)
    rhat, ess = diagnostics.rank_rhat(values), diagnostics.bulk_ess(values)
    reasons = []
    if (rhat >= most_rhat).any():
        worst = f"R-hat {rhat.max():.3f}, which must be below {most_rhat}"
        reasons.append(f"The chains disagree on {_listed(list(names[rhat >= most_rhat]))} ({worst}).")
    if (ess < least_ess).any():
        fewest = f"ESS {ess.min():.0f} of {least_ess:.0f} needed"
        reasons.append(f"Too few independent draws of {_listed(list(names[ess < least_ess]))} ({fewest}).")
    return reasons, float(ess.min()), float(rhat.max())


def _further_tests(
    target: Target, draws: Floats, headline: dict[str, Floats], others: dict[str, Floats], ess: float
) -> Iterator[str]:
    tail = diagnostics.tail_ess(np.stack(list(headline.values()), axis=-1)).min()
    if tail < ess / 2:
        yield f"The tails of {_listed(list(headline))} are poorly sampled (tail ESS {tail:.0f} of {ess / 2:.0f})."
    yield from _agreement(others, LABEL_FREE_RHAT, min(LABEL_FREE_ESS, ess / 2))[0]
    if others[CHI2].mean() > target.highest_plausible_chi2:
        yield f"The chains lie far above the best fit in {CHI2} (at {others[CHI2].mean():.0f}), in a poorer basin."
    drift = diagnostics.drift(others[CHI2])
    if abs(drift) > DRIFT_SIGMAS:
        yield f"{CHI2} is still {'falling' if drift < 0 else 'rising'} (by {abs(drift):.1f} standard errors)."
    per_chain = max(PROFILE_DRAWS // len(draws), 8)
    predictions = target.predictions(draws[:, :: max(draws.shape[1] // per_chain, 1)])
    if predictions is not None:
        varies = predictions.std(axis=(0, 1)) > PROFILE_NOISE_SHARE
        rhat = diagnostics.split_gelman_rubin(predictions[..., varies])
        if (rhat > PROFILE_RHAT).any():
            yield f"The chains' profiles differ at {(rhat > PROFILE_RHAT).sum()} pixels (R-hat {rhat.max():.2f})."


def _every_parameter(target: Target, draws: Floats) -> Iterator[str]:
    rhat = diagnostics.split_gelman_rubin(target.relabel(draws))
    unmixed = [target.names[i] for i in np.argsort(-rhat) if rhat[i] > PARAMETER_RHAT]
    if unmixed:
        yield (
            f"Some parameters have not mixed: {_listed(unmixed)} (R-hat up to {rhat.max():.2f}). "
            "This method seldom leaves a basin, so a better one may be unseen; --method auto searches for it."
        )


def judge(
    target: Target, draws: Floats, log_likelihoods: Floats, target_ess: float, crosses_basins: bool, every_reason: bool
) -> Verdict:
    """`draws` is (chain, draw, coordinate). Without `every_reason`, the first that is found ends the tests."""
    if draws.shape[1] < LEAST_DRAWS:
        return Verdict((f"Each chain has only {draws.shape[1]} draws.",), 0.0, np.inf)
    draws = unwrapped(target.density, draws)
    others = {CHI2: -2 * log_likelihoods, **target.label_free(draws)}
    headline = {
        name: others.pop(name) if name in others else draws[..., target.names.index(name)]
        for name in target.headline or target.names
    }
    reasons, ess, rhat = _agreement(headline, HEADLINE_RHAT, target_ess)
    tests = [_further_tests(target, draws, headline, others, target_ess)]
    if target.headline and not crosses_basins:
        tests.append(_every_parameter(target, draws))
    for test in tests:
        while (every_reason or not reasons) and (reason := next(test, None)):
            reasons.append(reason)
    return Verdict(tuple(reasons), ess, rhat)

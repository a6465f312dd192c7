"""Whether the chains have converged, and if not, why not."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling import diagnostics
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.chain import Pooled
from hpcvp.sampling.target import Quantities, Requirement, Target

LEAST_DRAWS = 20
PROFILE_RHAT = 1.1
PROFILE_DRAWS = 1024
PROFILE_NOISE_SHARE = 0.05
PARAMETER_RHAT = 1.05
DRIFT_SIGMAS = 3.0
APART_SD = 0.5  # a chain's mean that is nearer than this to the others' is never called apart
CONFIRMATION_SIGMAS = 3.5


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[str, ...]
    ess: float  # the smallest among the headline quantities
    rhat: float  # and the largest

    @property
    def converged(self) -> bool:
        return not self.reasons


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _stacked(quantities: Quantities) -> Floats:
    return np.stack(list(quantities.values()), axis=-1)


def _agreement(requirement: Requirement) -> Verdict:
    quantities, most_rhat, least_ess = requirement
    names = np.array(list(quantities))
    rhat = diagnostics.rank_rhat(_stacked(quantities))
    ess = diagnostics.bulk_ess(_stacked(quantities))
    reasons = []
    if (rhat >= most_rhat).any():
        worst = f"R-hat {rhat.max():.3f}, which must be below {most_rhat}"
        reasons.append(f"The chains disagree on {listed(names[rhat >= most_rhat])} ({worst}).")
    if (ess < least_ess).any():
        fewest = f"ESS {ess.min():.0f} of {least_ess:.0f} needed"
        reasons.append(f"Too few independent draws of {listed(names[ess < least_ess])} ({fewest}).")
    return Verdict(tuple(reasons), float(ess.min()), float(rhat.max()))


def _tails(headline: Requirement) -> Iterator[str]:
    ess = diagnostics.tail_ess(_stacked(headline.quantities)).min()
    needed = headline.least_ess / 2
    if ess < needed:
        yield f"The tails of {listed(headline.quantities)} are poorly sampled (tail ESS {ess:.0f} of {needed:.0f})."


def _chains_apart(requirements: list[Requirement]) -> Iterator[str]:
    """R-hat averages over the chains, so among hundreds it hardly notices one that is somewhere else."""
    for name, values in chain.from_iterable(requirement.quantities.items() for requirement in requirements):
        means = diagnostics.normal_scores(values).mean(axis=1)
        offsets = np.abs(means - np.median(means))
        scatter = 1.48 * np.median(offsets)
        by_chance = scatter * (math.sqrt(2 * math.log(len(means))) + 2)
        if offsets.max() > max(APART_SD, by_chance):
            yield f"Chain {offsets.argmax() + 1} stands apart from the others in {name} (by {offsets.max():.1f} sd)."
            return


def _likelihood_level(target: Target, pooled: Pooled) -> Iterator[str]:
    name = target.misfit_name
    mean = pooled.log_likelihoods.mean()
    if mean < target.lowest_plausible(pooled.best[-1]):
        yield f"The chains lie far above the best fit in {name} (at {-2 * mean:.0f}), in a poorer basin."
    drift = diagnostics.drift(-pooled.log_likelihoods)
    if abs(drift) > DRIFT_SIGMAS:
        yield f"{name} is still {'falling' if drift < 0 else 'rising'} (by {abs(drift):.1f} standard errors)."


def _profiles(target: Target, draws: Floats) -> Iterator[str]:
    per_chain = max(PROFILE_DRAWS // len(draws), 8)
    predictions = target.predictions(draws[:, :: max(draws.shape[1] // per_chain, 1)])
    if predictions is not None:
        varies = predictions.std(axis=(0, 1)) > PROFILE_NOISE_SHARE
        rhat = diagnostics.split_gelman_rubin(predictions[..., varies])
        if (rhat > PROFILE_RHAT).any():
            yield f"The chains' profiles differ at {(rhat > PROFILE_RHAT).sum()} pixels (R-hat {rhat.max():.2f})."


def judge(
    target: Target, pooled: Pooled, target_ess: float, objections: Iterable[str] = (), every_reason: bool = False
) -> Verdict:
    """`objections` are the method's own. Without `every_reason`, the first reason that is found ends the tests."""
    if pooled.draws.shape[1] < LEAST_DRAWS:
        return Verdict((f"Each chain has only {pooled.draws.shape[1]} draws.",), 0.0, np.inf)
    draws = unwrapped(target.density, pooled.draws)
    requirements = target.requirements(draws, pooled.log_likelihoods, target_ess)
    headline = _agreement(requirements[0])

    def reasons() -> Iterator[str]:
        yield from headline.reasons
        yield from _tails(requirements[0])
        for requirement in requirements[1:]:
            yield from _agreement(requirement).reasons
        yield from _chains_apart(requirements)
        yield from _likelihood_level(target, pooled)
        yield from target.objections(draws)
        yield from _profiles(target, draws)
        yield from objections

    found = reasons() if every_reason else islice(reasons(), max(len(headline.reasons), 1))
    return Verdict(tuple(found), headline.ess, headline.rhat)


def contradictions(target: Target, pooled: Pooled, fresh: int) -> tuple[str, ...]:
    """Whether each chain's last `fresh` draws bear out the means, and the errors, of those that passed the test."""
    quantities = target.headline_values(unwrapped(target.density, pooled.draws))
    quantities[target.misfit_name] = pooled.log_likelihoods
    values = _stacked(quantities)
    values = (values - values.mean(axis=(0, 1))) / (values.std(axis=(0, 1)) + 1e-300)
    passed = values[:, :-fresh]
    later = values[:, -fresh:]
    errors = diagnostics.mcse(passed) * math.sqrt(values.shape[1] / fresh)
    sigmas = np.abs(later.mean(axis=(0, 1)) - passed.mean(axis=(0, 1))) / errors
    names = np.array(list(quantities))[sigmas > CONFIRMATION_SIGMAS]
    reason = f"Fresh draws did not confirm the mean of {listed(names)} ({sigmas.max():.1f} standard errors away)."
    return (reason,) if len(names) else ()


def unmixed_parameters(target: Target, draws: Floats, least_correlation: float = 0.0) -> tuple[list[str], float]:
    """Those with at least this correlation with a headline quantity, from the worst; and the worst's R-hat."""
    draws = unwrapped(target.density, draws)
    labelled = target.relabel(draws)
    rhat = diagnostics.split_gelman_rubin(labelled)
    if least_correlation:
        correlations = diagnostics.correlations(labelled, _stacked(target.headline_values(draws)))
        rhat[np.abs(correlations).max(axis=1) < least_correlation] = 1.0
    return [target.names[i] for i in np.argsort(-rhat) if rhat[i] > PARAMETER_RHAT], float(rhat.max())

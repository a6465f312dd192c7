"""Multiple-Try Metropolis (Liu, Liang & Wong 2000, JASA 95, 121) with a heavy-tailed radial proposal."""

import math

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import compiled, helper
from hpcvp.sampling.density import Density, copy_into, record
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import log_prior
from hpcvp.sampling.team import Team, evaluate_all

# P(r) ∝ (2/3) r² exp(-r²/2) + (1/3) exp(-r); the first part integrates to (2/3)·√(π/2), the second to 1/3.
CHI_SHARE = math.sqrt(2 * math.pi) / (math.sqrt(2 * math.pi) + 1)


@compiled
def radius(rng: np.random.Generator) -> float:
    if rng.random() < CHI_SHARE:
        return math.sqrt(rng.standard_normal() ** 2 + 2 * rng.standard_exponential())
    return rng.standard_exponential()


def runs_of(cholesky_t: Floats) -> Ints:
    """(run, 3): the row, first column and stop of each stretch that is not zero. A step costs only these."""
    rows, ends = np.nonzero(np.diff(cholesky_t != 0, prepend=False, append=False))
    return np.column_stack([rows[::2], ends[::2], ends[1::2]])


@helper
def _displace(centre: Floats, cholesky_t: Floats, runs: Ints, direction: Floats, length: float, point: Floats) -> None:
    norm = 0.0
    for e in direction:
        norm += e * e
    copy_into(point, centre)
    length /= math.sqrt(norm)
    for k in range(len(runs)):
        j = runs[k, 0]
        first = runs[k, 1]
        stop = runs[k, 2]
        weight = length * direction[j]
        row = cholesky_t[j, first:stop]
        stretch = point[first:stop]
        for i in range(len(stretch)):
            stretch[i] += weight * row[i]


@helper
def _log_sum_exp(terms: Floats) -> float:
    largest = total = -math.inf
    for term in terms:
        largest = max(largest, term)
    if largest > -math.inf:
        total = 0.0
        for term in terms:
            total += math.exp(term - largest)
        total = largest + math.log(total)
    return total


@compiled
def run(
    density: Density,
    team: Team,
    mailbox: Floats,
    x: Floats,
    current: float,
    cholesky_t: Floats,
    runs: Ints,
    step_size: float,
    tries: int,
    steps_per_draw: int,
    rng: np.random.Generator,
    draws: Floats,
) -> MoveInfo:
    """Fill `draws` (draw, coordinate + 1), updating `x`.

    A proposal is x + step_size·r·L·e, where `cholesky_t` is Lᵀ and `runs` is `runs_of(cholesky_t)`.
    One try is plain Metropolis.
    """
    points = np.empty((tries, len(x)))
    direction = np.empty(len(x))
    chosen = np.empty(len(x))
    likelihoods = np.empty(tries)
    posteriors = np.empty(tries)
    accepted = chosen_likelihood = forward = 0.0
    for step in range(len(draws) * steps_per_draw):
        for count, centre in ((tries, x), (tries - 1, chosen)):  # the tries, then the reference points
            for k in range(count):
                for j in range(len(x)):
                    direction[j] = rng.standard_normal()
                _displace(centre, cholesky_t, runs, direction, step_size * radius(rng), points[k])
            evaluate_all(density, team, points[:count], likelihoods, posteriors, mailbox)
            if count == tries:
                forward = _log_sum_exp(posteriors)
                if not forward > -math.inf:
                    break
                remaining = rng.random()
                pick = 0
                for k in range(tries):
                    if remaining >= 0 and posteriors[k] > -math.inf:
                        remaining -= math.exp(posteriors[k] - forward)
                        pick = k
                copy_into(chosen, points[pick])
                chosen_likelihood = likelihoods[pick]
            else:
                posteriors[count] = current + log_prior(density.prior, x)
                if math.log(rng.random()) < forward - _log_sum_exp(posteriors):
                    copy_into(x, chosen)
                    current = chosen_likelihood
                    accepted += 1
        record(draws[step // steps_per_draw], x, current)
    return MoveInfo(float(len(draws) * steps_per_draw), accepted, 0.0)

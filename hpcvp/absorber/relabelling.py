"""Label switching: clouds of one kind whose priors overlap can trade places without changing the model."""

from collections import defaultdict

import numpy as np

from hpcvp.absorber.model.clouds import Cloud
from hpcvp.arrays import Floats
from hpcvp.sampling.exchangeable import NO_GROUPS, ExchangeableGroups

# Differences that count as one unit when a drawn cloud is matched to a reference cloud.
VELOCITY_KMS, LN_B, LOG_N = 2.0, 0.7, 0.4
MATCHED_AT_ONCE = 200_000


def exchangeable_clouds(clouds: list[Cloud], lower: Floats, upper: Floats) -> ExchangeableGroups:
    by_kind: dict[tuple, list[list[Cloud]]] = defaultdict(list)
    for cloud in sorted(clouds, key=lambda cloud: lower[cloud.z]):
        families = by_kind[cloud.kind]
        if families and lower[cloud.z] < max(upper[other.z] for other in families[-1]):
            families[-1].append(cloud)
        else:
            families.append([cloud])
    families = [family for of_kind in by_kind.values() for family in of_kind if len(family) > 1]
    if not families:
        return NO_GROUPS
    members = [
        cloud.coordinates for family in families for cloud in sorted(family, key=lambda c: lower[c.z] + upper[c.z])
    ]
    slots = max(map(len, members))
    return ExchangeableGroups(
        np.array([m + [-1] * (slots - len(m)) for m in members]), np.cumsum([0, *map(len, families)])
    )


def relabelled(groups: ExchangeableGroups, draws: Floats, reference: Floats, faintest: Floats) -> Floats:
    """(draw, coordinate) with each exchangeable cloud given the label of the one in `reference` that it is most like.

    Values below `faintest` all count as equal: undetected columns, and every thermal share.
    """
    result = draws.copy()
    for family in groups.families():
        units = np.array([VELOCITY_KMS, LN_B] + [LOG_N] * (family.shape[1] - 2))
        floor = np.where(np.arange(family.shape[1]) < 2, -np.inf, faintest[family].min(axis=0))
        wanted = np.maximum(reference[family], floor) / units
        chunk = max(MATCHED_AT_ONCE // (len(family) * family.size), 1)
        for at in range(0, len(draws), chunk):
            values = draws[at : at + chunk, family]
            # Logarithmic, so that a cloud far from every reference does not displace those that match.
            costs = np.log1p(((np.maximum(values, floor)[:, None] / units - wanted[:, None]) ** 2).sum(axis=-1))
            choice = costs.argmin(axis=2)
            for n in np.nonzero((np.sort(choice, axis=1) != np.arange(len(family))).any(axis=1))[0]:
                from scipy.optimize import linear_sum_assignment

                choice[n] = linear_sum_assignment(costs[n])[1]
            result[at : at + chunk, family] = np.take_along_axis(values, choice[..., None], axis=1)
    return result

"""The basins of velocity blocks whose clouds keep to one for long, and which are so worth more time than the rest."""

from typing import NamedTuple

import numpy as np

from hpcvp.absorber.modes.clustering import LEAST_MEMBERS, Basin, covariance_of, find_basins, nearest_basin, unvisited
from hpcvp.absorber.moves.cloud_index import NONE, CloudIndex
from hpcvp.absorber.moves.velocity_blocks import lies_in
from hpcvp.arrays import Floats, Ints

MOST_CHAINS, MOST_DRAWS = 32, 4000  # that basins are learnt from
BATCH = 60  # draws; basins that mix within so few need no jumps
LEAST_SLOWNESS = 0.04
SLOW_SHARE = 0.15  # of a variance, that lies between batches
MEMORY = 0.25  # what is left, after each stage, of the weight of a basin that no chain visited
GOOD_ACCEPTANCE = 0.012  # jumps that succeed this often get nearly all of their entry's time
MOST_VISITS = 6.0
INDIFFERENCE = 0.15  # the priority of basins that agree on the constant, beside 1 if they explain all of its variance


class BlockBasins(NamedTuple):
    """The basins of one span of velocity while it holds one number of clouds. Checkpoints store these by field."""

    span: int  # in `Blocks.jump_spans`
    ions: Ints
    weights: Floats  # (basin,)
    basins: Floats  # (basin, field of Basin, reference cloud, slot)
    covariances: Floats
    share: float  # of the draws, that have this number of clouds
    priority: float  # its claim on the time for jumps
    bearing: float = 0.0  # the share of the constant's variance that lay between the basins
    jump_rate: float = 0.0  # in a sweep, while the span has this number of clouds
    visit_rate: float = 0.0  # further paths and split-merges in its blocks, in a sweep
    tried: float = 0.0  # jumps of all chains, before these basins were last learnt
    made: float = 0.0

    @property
    def clouds(self) -> int:
        return self.basins.shape[2]

    def basin(self, index: int) -> Basin:
        return Basin(*self.basins[index])


def slots_of(cloud_index: CloudIndex, clouds: Ints, ions: Ints) -> Ints:
    """The coordinates (..., slot) of some clouds, NONE where one lacks an ion."""
    columns = cloud_index.columns[clouds][..., ions]
    return np.concatenate([cloud_index.z[clouds][..., None], cloud_index.b[clouds][..., None], columns], axis=-1)


def _thinned(draws: Floats, constant: int | None) -> Floats:
    """Some of (chain, draw, coordinate), with any chains that stand apart among them."""
    ranked = np.argsort(draws[..., constant or 0].mean(axis=1))
    chains = np.unique(ranked[np.linspace(0, len(draws) - 1, MOST_CHAINS).round().astype(int)])
    return draws[chains, :: -(-len(chains) * draws.shape[1] // MOST_DRAWS)]


def training_draws(draws: Floats, constant: int | None) -> tuple[Floats, Floats]:
    """Some of (chain, draw, coordinate), chain after chain, and their values of the constant."""
    flat = _thinned(draws, constant).reshape(-1, draws.shape[2])
    return flat, np.zeros(len(flat)) if constant is None else flat[:, constant]


def _slow_variance(values: Floats) -> Floats:
    """The variance of (draw, ...) that lies between batches."""
    return np.var([batch.mean(axis=0) for batch in np.array_split(values, max(len(values) // BATCH, 1))], axis=0)


def slow_share(cloud_index: CloudIndex, limits: Floats, draws: Floats) -> float:
    """A quick look: how slowly the mean or the spread of a block's velocities, widths or columns varies (0 to 1)."""
    is_inside = lies_in(draws[:, cloud_index.z], limits)
    clouds = np.nonzero(is_inside.any(axis=0))[0]
    slots = slots_of(cloud_index, clouds, np.arange(cloud_index.columns.shape[1]))
    counts = is_inside[:, clouds, None] & (slots != NONE)
    values = np.where(counts, draws[:, slots], 0.0)
    means = values.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    features = np.hstack([means, (np.abs(values - means[:, None]) * counts).sum(axis=1)])
    return float((_slow_variance(features) / (features.var(axis=0) + 1e-300)).max())


def is_crossed_slowly(velocities: Floats, cut: float) -> bool:
    """Whether the number of clouds below a cut keeps to one value for long, and to another later or in other chains."""
    return bool(2 * _slow_variance((velocities < cut).sum(axis=1)) > LEAST_SLOWNESS)


def _occupancy(found: Ints, batches: Ints, constants: Floats) -> tuple[Floats, float, float]:
    """The basins' weights, their slowness, and the share of the constant's variance that they explain.

    Slowness is the variance of their shares between batches: near 0 if they mix quickly, 1/2 for two that never do.
    Batches count equally, since a basin that seldom has this number of clouds is still reached through it.
    """
    batches = np.unique(batches, return_inverse=True)[1]
    draw_weights = 1 / np.bincount(batches)[batches]
    shares = np.zeros((batches.max() + 1, found.max() + 1))
    np.add.at(shares, (batches, found), draw_weights)
    offsets = constants - np.average(constants, weights=draw_weights)
    explained = np.sum(np.bincount(found, draw_weights * offsets) ** 2 / shares.sum(axis=0))
    return shares.mean(axis=0), shares.var(axis=0).sum(), explained / (draw_weights @ offsets**2 or 1.0)


def _holding(cloud_index: CloudIndex, limits: Floats, ions: Ints, draws: Floats, count: int) -> tuple[Ints, Floats]:
    """Which of (draw, coordinate) have `count` clouds between the limits, and those clouds (draw, cloud, slot)."""
    is_inside = lies_in(draws[:, cloud_index.z], limits)
    chosen = np.nonzero(is_inside.sum(axis=1) == count)[0]
    slots = slots_of(cloud_index, np.nonzero(is_inside[chosen])[1].reshape(-1, count), ions)
    return chosen, np.where(slots == NONE, np.nan, draws[chosen[:, None, None], slots])


def split_between_chains(
    cloud_index: CloudIndex, entry: BlockBasins, limits: Floats, draws: Floats, constant: int
) -> tuple[float, float]:
    """An entry's slowness and bearing in (chain, draw, coordinate), with each chain as one batch."""
    draws = _thinned(draws, constant)
    length = draws.shape[1]
    flat = draws.reshape(-1, draws.shape[2])
    chosen, values = _holding(cloud_index, limits, entry.ions, flat, entry.clouds)
    is_common = np.bincount(chosen // length)[chosen // length] >= LEAST_MEMBERS
    if not is_common.any():
        return 0.0, 0.0
    chosen = chosen[is_common]
    nearest = nearest_basin([Basin(*basin) for basin in entry.basins], values[is_common])
    return _occupancy(np.unique(nearest, return_inverse=True)[1], chosen // length, flat[chosen, constant])[1:]


def _remembering(entry: BlockBasins, old: BlockBasins, kept: Ints) -> BlockBasins:
    """Add some of an old entry's basins, at less weight. One that the chains missed for a while may still matter."""
    return entry._replace(
        weights=np.append(entry.weights, MEMORY * old.weights[kept]),
        basins=np.concatenate([entry.basins, old.basins[kept]]),
        covariances=np.concatenate([entry.covariances, old.covariances[kept]]),
        priority=max(entry.priority, MEMORY * old.priority),
        bearing=max(entry.bearing, old.bearing),
    )


def with_rates(entry: BlockBasins, budget: float, jump_cost: float, visit_cost: float) -> BlockBasins:
    """Spend an entry's budget for a sweep. Where few of its jumps were made, visits get most of it."""
    acceptance = (entry.made + 0.2) / (entry.tried + 20)  # 1% before any are tried
    share = float(np.clip(acceptance / GOOD_ACCEPTANCE, 0.15, 0.9))
    return entry._replace(
        jump_rate=min(share * budget / (jump_cost * entry.share), 1.0),
        visit_rate=min((1 - share) * budget / visit_cost, MOST_VISITS),
    )


def find_entries(
    cloud_index: CloudIndex,
    span: int,
    limits: Floats,
    ions: Ints,
    draws: Floats,
    constants: Floats,
    known: list[BlockBasins],
) -> list[BlockBasins]:
    """One span's entries, from (draw, coordinate) in the order drawn and from its entries so far."""
    counts = lies_in(draws[:, cloud_index.z], limits).sum(axis=1)
    columns = cloud_index.columns[:, ions]
    detection = np.where(columns == NONE, np.inf, cloud_index.detection[columns]).min(axis=0)
    faintest = np.append([-np.inf, -np.inf], np.log10(2 * detection))
    olds = {entry.clouds: entry for entry in known}
    entries = {count: old._replace(priority=MEMORY * old.priority) for count, old in olds.items()}
    for count in np.nonzero(np.bincount(counts) >= 2 * LEAST_MEMBERS)[0].tolist():
        if count == 0:
            continue
        chosen, values = _holding(cloud_index, limits, ions, draws, count)
        old = olds.get(count)
        before = [Basin(*basin) for basin in old.basins] if old else []
        basins, found = find_basins(values, faintest, before)
        used, found = np.unique(found, return_inverse=True)
        weights, slowness, bearing = _occupancy(found, chosen // BATCH, constants[chosen])
        if old or slowness > LEAST_SLOWNESS:
            covariances = np.array([covariance_of(basins[basin], values[found == k]) for k, basin in enumerate(used)])
            share = len(chosen) / len(draws)
            priority = slowness * (INDIFFERENCE + bearing) * len(np.unique(chosen // BATCH)) * BATCH / len(draws)
            entry = BlockBasins(span, ions, weights, np.array(basins)[used], covariances, share, priority, bearing)
            entries[count] = _remembering(entry, old, unvisited(before, values)) if old else entry
    return [entry for entry in entries.values() if len(entry.weights) > 1]

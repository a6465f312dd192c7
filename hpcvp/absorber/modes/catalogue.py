"""Sites: windows whose clouds keep to one basin for long, and so are worth more time than the rest."""

from typing import NamedTuple

import numpy as np

from hpcvp.absorber.modes.clustering import LEAST_MEMBERS, Basin, covariance_of, find_basins, unvisited
from hpcvp.absorber.moves.cloud_index import NONE, CloudIndex
from hpcvp.absorber.moves.velocity_blocks import lies_in
from hpcvp.arrays import Floats, Ints

MOST_CHAINS, MOST_DRAWS = 32, 4000  # that basins are learnt from
BATCH = 60  # draws; basins that mix within so few need no leaps
LEAST_SLOWNESS = 0.04
SLOW_SHARE = 0.15  # of a variance, that lies between batches
MEMORY = 0.25  # what is left, after each stage, of the weight of a basin that no chain visited
GOOD_ACCEPTANCE, MOST_VISITS = 0.012, 6.0
INDIFFERENCE = 0.15  # the worth of a site whose basins agree on the constant, beside 1 if they explain all of it


class Site(NamedTuple):
    """The basins of one window while it holds one number of clouds."""

    window: int  # or, counting on from the windows, a bridge
    ions: Ints
    weights: Floats  # (basin,)
    basins: Floats  # (basin, field of Basin, role, slot)
    covariances: Floats
    share: float  # of the draws, that have this number of clouds
    worth: float  # its claim on the time for leaps
    leaps: float = 0.0  # in a sweep, while the window has this number of clouds
    visits: float = 0.0  # further paths and jumps in the window, in a sweep

    @property
    def clouds(self) -> int:
        return self.basins.shape[2]

    def basin(self, index: int) -> Basin:
        return Basin(*self.basins[index])


def slots_of(cloud_index: CloudIndex, clouds: Ints, ions: Ints) -> Ints:
    """The coordinates (..., slot) of some clouds, NONE where one lacks an ion."""
    columns = cloud_index.columns[clouds][..., ions]
    return np.concatenate([cloud_index.z[clouds][..., None], cloud_index.b[clouds][..., None], columns], axis=-1)


def teaching_draws(draws: Floats, constant: int | None) -> tuple[Floats, Floats]:
    """Some of (chain, draw, coordinate), chain after chain, and their values of the constant."""
    ranked = np.argsort(draws[..., constant or 0].mean(axis=1))  # so that chains which stand apart are among them
    chains = np.unique(ranked[np.linspace(0, len(draws) - 1, MOST_CHAINS).round().astype(int)])
    flat = draws[chains, :: -(-len(chains) * draws.shape[1] // MOST_DRAWS)].reshape(-1, draws.shape[2])
    return flat, np.zeros(len(flat)) if constant is None else flat[:, constant]


def _slow_variance(values: Floats) -> Floats:
    """The variance of (draw, ...) that lies between batches."""
    return np.var([batch.mean(axis=0) for batch in np.array_split(values, max(len(values) // BATCH, 1))], axis=0)


def looks_slow(cloud_index: CloudIndex, window: Floats, draws: Floats) -> bool:
    """A quick test: whether the mean or the spread of the window's velocities, widths or columns varies slowly."""
    is_inside = lies_in(draws[:, cloud_index.z], window)
    clouds = np.nonzero(is_inside.any(axis=0))[0]
    slots = slots_of(cloud_index, clouds, np.arange(cloud_index.columns.shape[1]))
    counts = is_inside[:, clouds, None] & (slots != NONE)
    values = np.where(counts, draws[:, slots], 0.0)
    means = values.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    features = np.hstack([means, (np.abs(values - means[:, None]) * counts).sum(axis=1)])
    return bool((_slow_variance(features) > SLOW_SHARE * features.var(axis=0)).any())


def is_crossed_slowly(velocities: Floats, cut: float) -> bool:
    """Whether the number of clouds below a cut keeps to one value for long, and to another later or in other chains."""
    return bool(2 * _slow_variance((velocities < cut).sum(axis=1)) > LEAST_SLOWNESS)


def _judged(found: Ints, batches: Ints, constants: Floats) -> tuple[Floats, float, float]:
    """The basins' weights, their slowness, and the share of the constant's variance that they explain.

    Slowness is the variance of their shares between batches: near 0 if they mix quickly, 1/2 for two that never do.
    Batches count equally, since a basin that seldom has this number of clouds is still reached through it.
    """
    batches = np.unique(batches, return_inverse=True)[1]
    worth, shares = 1 / np.bincount(batches)[batches], np.zeros((batches.max() + 1, found.max() + 1))
    np.add.at(shares, (batches, found), worth)
    offsets = constants - np.average(constants, weights=worth)
    explained = np.sum(np.bincount(found, worth * offsets) ** 2 / shares.sum(axis=0))
    return shares.mean(axis=0), shares.var(axis=0).sum(), explained / (worth @ offsets**2 or 1.0)


def _remembering(site: Site, old: Site, kept: Ints) -> Site:
    """Add some of an old site's basins, at less weight. One that the chains missed for a while may still matter."""
    return site._replace(
        weights=np.append(site.weights, MEMORY * old.weights[kept]),
        basins=np.concatenate([site.basins, old.basins[kept]]),
        covariances=np.concatenate([site.covariances, old.covariances[kept]]),
        worth=max(site.worth, MEMORY * old.worth),
    )


def scheduled(site: Site, time: float, leap_time: float, visit_time: float, tally: Floats | None) -> Site:
    """Give a site `time` for each unit of its worth. Where few of its leaps were made, visits get most of that."""
    time, (tried, made) = time * site.worth, (0.0, 0.0) if tally is None else tally
    share = float(np.clip((made + 0.2) / (tried + 20) / GOOD_ACCEPTANCE, 0.15, 0.9))
    leaps, visits = share * time / (leap_time * site.share), (1 - share) * time / visit_time
    return site._replace(leaps=min(leaps, 1.0), visits=min(visits, MOST_VISITS))


def find_sites(
    cloud_index: CloudIndex, index: int, window: Floats, ions: Ints, draws: Floats, constants: Floats, known: list[Site]
) -> list[Site]:
    """One window's sites, from (draw, coordinate) in the order drawn and from its sites so far."""
    is_inside = lies_in(draws[:, cloud_index.z], window)
    counts, columns = is_inside.sum(axis=1), cloud_index.columns[:, ions]
    detection = np.where(columns == NONE, np.inf, cloud_index.detection[columns]).min(axis=0)
    faintest = np.append([-np.inf, -np.inf], np.log10(2 * detection))
    sites = {site.clouds: site._replace(worth=MEMORY * site.worth) for site in known}
    olds = {site.clouds: site for site in known}
    for count in np.nonzero(np.bincount(counts) >= 2 * LEAST_MEMBERS)[0].tolist():
        if count == 0:
            continue
        chosen, old = np.nonzero(counts == count)[0], olds.get(count)
        slots = slots_of(cloud_index, np.nonzero(is_inside[chosen])[1].reshape(-1, count), ions)
        values = np.where(slots == NONE, np.nan, draws[chosen[:, None, None], slots])
        before = [Basin(*basin) for basin in old.basins] if old else []
        basins, found = find_basins(values, faintest, before)
        used, found = np.unique(found, return_inverse=True)
        weights, slowness, bearing = _judged(found, chosen // BATCH, constants[chosen])
        if old or slowness > LEAST_SLOWNESS:
            covariances = np.array([covariance_of(basins[basin], values[found == k]) for k, basin in enumerate(used)])
            worth = slowness * (INDIFFERENCE + bearing) * len(np.unique(chosen // BATCH)) * BATCH / len(draws)
            site = Site(index, ions, weights, np.array(basins)[used], covariances, len(chosen) / len(draws), worth)
            sites[count] = _remembering(site, old, unvisited(before, values)) if old else site
    return [site for site in sites.values() if len(site.weights) > 1]

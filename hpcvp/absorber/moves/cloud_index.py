"""The clouds' coordinates and neighbours as arrays, for the moves that treat a cloud as a whole."""

from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.clouds import Cloud, neighbours
from hpcvp.absorber.moves.step_scales import Scales
from hpcvp.arrays import Floats, Ints

NONE = -1


class CloudIndex(NamedTuple):
    z: Ints  # (cloud,)
    b: Ints
    columns: Ints  # (cloud, ion); NONE where the cloud lacks the ion, or its column is fixed
    rows: Ints  # (cloud, ion)
    detection: Floats  # by coordinate: the N with a signal-to-noise ratio of 1
    first_neighbour: Ints  # (cloud + 1,)
    neighbours: Ints


def index_clouds(likelihood: Likelihood, clouds: list[Cloud], scales: Scales) -> CloudIndex:
    ions = sorted({likelihood.model.components[row].ion for cloud in clouds for row in cloud.rows})
    columns, rows = np.full((2, len(clouds), len(ions)), NONE)
    for k, cloud in enumerate(clouds):
        for row in cloud.rows:
            ion = likelihood.model.components[row].ion
            columns[k, ions.index(ion)] = cloud.columns.get(ion, NONE)
            rows[k, ions.index(ion)] = row
    pairs = neighbours(clouds, likelihood.density.prior.lower, likelihood.density.prior.upper)
    both_ways = np.concatenate([pairs, pairs[:, ::-1]])
    both_ways = both_ways[np.argsort(both_ways[:, 0], kind="stable")]
    z, b = (np.array([getattr(cloud, name) for cloud in clouds], dtype=np.int64) for name in ("z", "b"))
    first = np.searchsorted(both_ways[:, 0], np.arange(len(clouds) + 1))
    return CloudIndex(z, b, columns, rows, scales.axes["detection"].copy(), first, both_ways[:, 1].copy())

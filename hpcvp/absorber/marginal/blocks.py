"""Stretches of velocity whose clouds, free or kept, take a Hamiltonian path together while the rest stand still."""

from typing import NamedTuple

import numpy as np

from hpcvp.absorber.marginal.pool import MarginalModel
from hpcvp.absorber.moves.velocity_blocks import Units, choose_blocks, find_units, lies_in
from hpcvp.arrays import Floats

NO_POPULATION = -1
EVERYWHERE = np.array([-np.inf, np.inf])


class Block(NamedTuple):
    population: int  # whose free clouds it moves
    limits: Floats


def kept_units(marginal: MarginalModel) -> Units:
    """The components that are kept as written, grouped by redshift. The kernel must hold the start."""
    units = find_units(marginal.likelihood, marginal.likelihood.kernel.tables.values)
    is_kept = units.rows[:, 0] < marginal.kept_rows
    return Units(units.z[is_kept], units.rows[is_kept], units.coordinates[is_kept])


def lay_out_blocks(marginal: MarginalModel, kept: Units, block_kms: float) -> list[Block]:
    """An absorber's blocks overlap by half, so that every second one tiles it. Kept clouds elsewhere get their own."""
    tables = marginal.likelihood.kernel.tables
    velocities = tables.values[kept.z]
    is_elsewhere = np.ones(len(velocities), bool)
    blocks = []
    for index, population in enumerate(marginal.pool.populations):
        span_kms = (population["knots"] - 1) * population["knot_kms"]
        halves = max(round(2 * span_kms / block_kms), 2)
        for centre in range(halves + 1):
            limits = population["lo_kms"] + span_kms / halves * np.array([centre - 1, centre + 1])
            blocks.append(Block(index, limits))
            is_elsewhere &= ~lies_in(velocities, limits)
    if is_elsewhere.any():
        others, _ = choose_blocks(velocities[is_elsewhere], tables.rows["b_kms"][kept.rows[is_elsewhere, 0]])
        blocks += [Block(NO_POPULATION, limits) for limits in (others if len(others) else [EVERYWHERE])]
    return blocks

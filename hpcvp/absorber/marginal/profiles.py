"""An absorber against velocity: each ion's optical depth, and where the constraint on the constant comes from."""

from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.fitting.levenberg_marquardt import natural_steps
from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.marginal.pool import MarginalModel
from hpcvp.absorber.model.atomic_data import C_KMS, Transition
from hpcvp.arrays import Floats
from hpcvp.sampling.prior import gaussian_terms

STEP_KMS, BIN_KMS = 0.5, 4.0
SENSITIVITY_DRAWS = 8


@dataclass(frozen=True)
class Profile:
    """Velocities are c·ln(1 + z), less that of the model's own redshift."""

    velocities_kms: Floats
    transitions: list[Transition]  # each ion's strongest among the regions
    depths: Floats  # (draw, ion, velocity), of those transitions' Doppler cores


def _fitted_transitions(marginal: MarginalModel, index: int) -> list[tuple[int, Transition]]:
    """With its region, each transition of an absorber that lies in one."""
    absorber = marginal.absorbers[index]
    first_row = marginal.pool.slots["first_row"][marginal.pool.populations["first_slot"][index]]
    regions = marginal.likelihood.model.regions
    lowest, highest = np.add(1, absorber.z_limits)
    return [
        (placed.region, placed.transition)
        for placed in marginal.likelihood.lines
        if first_row <= placed.row < first_row + len(absorber.ions)
        and not placed.transition.is_lyman_limit
        and placed.transition.wavelength_a * lowest < regions[placed.region].hi_a
        and placed.transition.wavelength_a * highest > regions[placed.region].lo_a
    ]


def optical_depths(marginal: MarginalModel, index: int, draws: Floats) -> Profile:
    """Of one absorber, kept clouds included, for each of (draw, coordinate)."""
    likelihood = marginal.likelihood
    tables = likelihood.kernel.tables
    zero_z = likelihood.model.reference_z
    lo, hi = C_KMS * np.log((1 + np.array(marginal.absorbers[index].z_limits)) / (1 + zero_z))
    velocities = np.arange(lo, hi, STEP_KMS)
    offset_kms = C_KMS * np.log((1 + likelihood.coordinates.reference_z) / (1 + zero_z))

    by_strength = sorted((t for _, t in _fitted_transitions(marginal, index)), key=lambda t: t.strength)
    strongest = {transition.ion: transition for transition in by_strength}
    ions = np.array([component.ion for component in likelihood.model.components])
    depths = np.zeros((len(draws), len(strongest), len(velocities)))
    for x, of_draw in zip(draws, depths, strict=True):
        likelihood.chi2(x)
        for transition, depth in zip(strongest.values(), of_draw, strict=True):
            rows = tables.rows[(ions == transition.ion) & (tables.rows["is_absent"] == 0)]
            u = (velocities[:, None] - offset_kms - tables.values[rows["z"]]) / rows["b_kms"]
            depth[:] = transition.strength * np.exp(-(u**2)) @ (rows["column"] / rows["b_kms"])
    return Profile(velocities, list(strongest.values()), depths)


def _information_by_pixel(marginal: MarginalModel, constant: int, x: Floats) -> list[Floats]:
    """For each region: the square of the change in model/error that the constant makes and nothing else can undo."""
    likelihood = marginal.likelihood
    restraint = natural_steps(likelihood) ** -2 + gaussian_terms(likelihood.density.prior, x)[2]
    precision = matrices.with_diagonal(likelihood.information(x), restraint)
    direction = matrices.solve(precision, (np.arange(len(x)) == constant).astype(float))
    change = np.concatenate([direction[rows] @ block for rows, block in likelihood.jacobians(x)])
    return likelihood.by_region(change**2 / (change @ change or 1.0))


def constraint_shares(
    marginal: MarginalModel, index: int, constant: int, draws: Floats, profile: Profile
) -> tuple[Floats, Floats]:
    """Bin edges in velocity, and each bin's share of what the spectrum tells of a constant.

    A pixel counts at the velocity of the transition that absorbs most in it.
    """
    likelihood = marginal.likelihood
    chosen = draws[:: max(len(draws) // SENSITIVITY_DRAWS, 1)]
    by_draw = [_information_by_pixel(marginal, constant, x) for x in chosen]
    mean_depths = zip(profile.transitions, profile.depths.mean(axis=0), strict=True)
    per_strength = {transition.ion: depth / transition.strength for transition, depth in mean_depths}
    fitted = _fitted_transitions(marginal, index)
    edges = np.arange(profile.velocities_kms[0], profile.velocities_kms[-1] + BIN_KMS, BIN_KMS)
    shares = np.zeros(len(edges) - 1)
    for region in {region for region, _ in fitted}:
        transitions = [transition for place, transition in fitted if place == region]
        rest_a = likelihood.pixels[region].wavelength_a / (1 + likelihood.model.reference_z)
        velocities = np.array([C_KMS * np.log(rest_a / transition.wavelength_a) for transition in transitions])
        depths = [
            transition.strength * np.interp(own, profile.velocities_kms, per_strength[transition.ion], -1, -1)
            for transition, own in zip(transitions, velocities, strict=True)
        ]
        deepest = velocities[np.argmax(depths, axis=0), np.arange(len(rest_a))]
        shares += np.histogram(deepest, edges, weights=np.mean([one[region] for one in by_draw], axis=0))[0]
    return edges, shares

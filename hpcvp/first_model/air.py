"""Air wavelengths that are read as vacuum ones, which shift Δα/α by tens of ppm.

They show in two ways: the lines lie 83 km/s to the blue, and blue lines lie a little further off than red ones.
The first is no proof, since a redshift may be rounded, may name any part of the absorber, or may come from this
very spectrum. The second needs no redshift, but good data.
"""

from itertools import permutations

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.first_model import extent
from hpcvp.first_model.blends import LEEWAY
from hpcvp.first_model.candidates import covered, in_use
from hpcvp.first_model.displacement import Displacements
from hpcvp.first_model.draft import Draft, Fitter
from hpcvp.first_model.request import Observation, Request
from hpcvp.first_model.screening import Selection
from hpcvp.first_model.sky import forest_limit_a, in_telluric_band
from hpcvp.first_model.stack import profile_of, velocity_grid
from hpcvp.formats.spectra.wavelengths import air_index

AIR_SHIFT_KMS = -83.0
AIR_RANGE_KMS = (-100.0, -68.0)
SHORTEST_AIR_A = 2000.0
CLEAR_GAIN, PLAIN_GAIN = 25.0, 6.0  # in χ²
FAINT_SHARE = 0.2  # of the strongest absorption
BETTER_MATCH = 1.2


def _may_be_air(observation: Observation) -> bool:
    return "medium" not in observation.spectrum.options and observation.spectrum.wavelength_a[0] > SHORTEST_AIR_A


def _rounding_kms(z: float) -> float:
    """Half of the redshift's last decimal. One with fewer than three is a round number and no rounded one."""
    decimals = next((count for count in range(3, 8) if round(z, count) == z), 8)
    return C_KMS * 0.5 * 10.0**-decimals / (1 + z) if round(z, 2) != z else 0.0


def _least_gain_to_refuse(selection: Selection) -> float:
    """The further the lines' place speaks for air, the less their spacing must."""
    grid = selection.grid
    shape = selection.shape
    request = selection.request
    reach_kms = _rounding_kms(request.z) + request.element_kms

    def absorbs_at(v_kms: float) -> bool:
        return bool(shape[np.abs(grid - v_kms) < reach_kms].max(initial=0) > FAINT_SHARE * shape.max())

    middles_kms = grid[shape.argmax()], shape @ grid / shape.sum()
    centred_as_in_air = any(AIR_RANGE_KMS[0] < v < AIR_RANGE_KMS[1] for v in middles_kms)
    if absorbs_at(0.0):
        return PLAIN_GAIN if centred_as_in_air else CLEAR_GAIN
    return -PLAIN_GAIN if centred_as_in_air or absorbs_at(AIR_SHIFT_KMS) else CLEAR_GAIN


def refuse_air(selection: Selection, fitter: Fitter, draft: Draft) -> None:
    """Before any transition is left out for its place, which would hide the pattern."""
    suspects = [observation for observation in fitter.observations if _may_be_air(observation)]
    if not suspects:
        return
    displacements = Displacements(fitter, draft)
    least_gain = _least_gain_to_refuse(selection)
    if least_gain == CLEAR_GAIN:  # one misplaced transition must not do as well
        shifts_kms, errors_kms = displacements.singly()
        least_gain = max(least_gain, float(np.max((shifts_kms / errors_kms) ** 2)))
    suspect = np.array([candidate.observation in suspects for candidate in fitter.candidates])
    centres_a = np.array([candidate.centre_a for candidate in fitter.candidates])[suspect]
    in_air_kms = C_KMS * (1 / air_index(centres_a) - 1)
    pattern_kms = np.zeros(len(suspect))
    pattern_kms[suspect] = in_air_kms - in_air_kms.mean()
    if displacements.gain(pattern_kms) > least_gain:
        request = selection.request
        sign = f"lie about 83 km/s to the blue of z = {request.z}," if least_gain < CLEAR_GAIN else "are spaced"
        raise InputError(
            f"{request.where}: the lines {sign} as if the wavelengths were in air, which would give a wrong Δα/α. "
            "Say which they are, with --medium air or --medium vacuum."
        )


def refuse_mixed_media(request: Request) -> None:
    """Spectra that disagree by 83 km/s would have their lines masked as each other's blends."""
    if len(request.observations) == 1:
        return
    span_kms = request.velocity_kms or (-extent.REACH_KMS, extent.REACH_KMS)
    grid = velocity_grid(request, span_kms[0] + AIR_SHIFT_KMS, span_kms[1] - AIR_SHIFT_KMS)
    usable = in_use(covered(request, span_kms, forest_limit_a(request)))
    strong = [c for c in usable if (c.chosen or c.ion in LEEWAY) and not in_telluric_band(c.centre_a)]
    shapes: dict[Observation, Floats] = {}
    for observation in request.observations:
        if profiles := [profile_of(c, request, grid) for c in strong if c.observation is observation]:
            shapes[observation] = extent.mean_depth(profiles)
    for bluer, redder in permutations(shapes, 2):
        moved = np.interp(grid - AIR_SHIFT_KMS, grid, shapes[redder], right=0.0)
        if shapes[bluer] @ moved > BETTER_MATCH * (shapes[bluer] @ shapes[redder]):
            raise InputError(
                f"{request.where}: the lines in {bluer.name} lie about 83 km/s to the blue of those in {redder.name}, "
                "as if only the first had air wavelengths. Convert it to vacuum, or make a model of each."
            )

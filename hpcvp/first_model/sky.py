"""Stretches of a spectrum that hold absorption of their own: the Lyman-α forest and the Earth's bands."""

from collections.abc import Sequence

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS, LYMAN_ALPHA_A
from hpcvp.absorber.model.spectrum import Spectrum, good_pixels, within
from hpcvp.first_model.blends import LEEWAY
from hpcvp.first_model.extent import REACH_KMS
from hpcvp.first_model.request import Range, Request

BLOCK_KMS = 2000.0
# The share of pixels that are absorbed is a few percent among metal lines, and over 0.2 in a forest at z = 2.
FOREST_SHARE = 0.15
LEAST_FOREST_BLOCKS = 3
# The strong bands of O2 and H2O, roughly, in Å.
TELLURIC_BANDS_A = (
    (6275, 6330),
    (6865, 7050),
    (7160, 7340),
    (7590, 7720),
    (8125, 8350),
    (8920, 9850),
    (11000, 11650),
    (13000, 15100),
    (17600, 20800),
)


def forest_end_a(spectrum: Spectrum, explained_a: Sequence[Range] = ()) -> float:
    """Where heavy absorption from the blue end stops; 0 if there is none. `explained_a` has other causes."""
    good = good_pixels(spectrum.flux, spectrum.error) & (spectrum.error < 0.2)
    good &= ~within(spectrum.wavelength_a, [*TELLURIC_BANDS_A, *explained_a])
    wavelength_a = spectrum.wavelength_a[good]
    depth = 1 - spectrum.flux[good]
    error = spectrum.error[good]
    if len(wavelength_a) < 2:
        return 0.0
    velocity = C_KMS * np.log(wavelength_a / wavelength_a[0])
    block = (velocity // BLOCK_KMS).astype(int)
    counts = np.bincount(block)
    # Noise and fringes stray as often above the continuum as below it, however the errors are stated.
    stray = np.abs(depth) > np.maximum(2.5 * error, 0.05)
    absorbed = np.bincount(block, np.sign(depth) * stray)
    # A spectrum cut to the surroundings of its lines is mostly absorbed, and is no forest.
    whole = counts * np.median(np.diff(velocity)) > BLOCK_KMS / 2
    evidence = np.cumsum(np.where(whole, absorbed / np.maximum(counts, 1) - FOREST_SHARE, 0.0))
    last = int(evidence.argmax())
    if evidence[last] <= 0 or whole[: last + 1].sum() < LEAST_FOREST_BLOCKS:
        return 0.0
    return float(wavelength_a[0] * np.exp((last + 1) * BLOCK_KMS / C_KMS))


def forest_limit_a(request: Request) -> float:
    """The quasar lies behind the absorber, so the forest reaches the absorber's own Lyman α at least."""
    least_a = LYMAN_ALPHA_A * (1 + request.z)
    if request.z_em is not None:
        return max(least_a, LYMAN_ALPHA_A * (1 + request.z_em))
    strong = [line for ion in LEEWAY if ion in request.atomic.lines for line in request.atomic.transitions(ion)]
    centres_a = [line.wavelength_a * (1 + request.z) for line in strong]
    own_a = [(centre * (1 - REACH_KMS / C_KMS), centre * (1 + REACH_KMS / C_KMS)) for centre in centres_a]
    return max(least_a, *(forest_end_a(observation.spectrum, own_a) for observation in request.observations))


def in_telluric_band(wavelength_a: float) -> bool:
    return any(lo <= wavelength_a <= hi for lo, hi in TELLURIC_BANDS_A)

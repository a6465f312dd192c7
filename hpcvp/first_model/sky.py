"""Stretches of a spectrum that hold absorption of their own: the Lyman-α forest and the Earth's bands."""

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS, LYMAN_ALPHA_A
from hpcvp.absorber.model.spectrum import Spectrum, good_pixels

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


def forest_end_a(spectrum: Spectrum) -> float:
    """Where heavy absorption from the blue end stops; 0 if there is none."""
    good = good_pixels(spectrum.flux, spectrum.error) & (spectrum.error < 0.2)
    wavelength_a, depth, error = spectrum.wavelength_a[good], 1 - spectrum.flux[good], spectrum.error[good]
    if len(wavelength_a) < 2:
        return 0.0
    velocity = C_KMS * np.log(wavelength_a / wavelength_a[0])
    block = (velocity // BLOCK_KMS).astype(int)
    counts = np.bincount(block)
    absorbed = np.bincount(block, depth > np.maximum(2.5 * error, 0.05))
    # A spectrum cut to the surroundings of its lines is mostly absorbed, and is no forest.
    whole = counts * np.median(np.diff(velocity)) > BLOCK_KMS / 2
    evidence = np.cumsum(np.where(whole, absorbed / np.maximum(counts, 1) - FOREST_SHARE, 0.0))
    last = int(evidence.argmax())
    if evidence[last] <= 0 or whole[: last + 1].sum() < LEAST_FOREST_BLOCKS:
        return 0.0
    return float(wavelength_a[0] * np.exp((last + 1) * BLOCK_KMS / C_KMS))


def forest_limit_a(spectrum: Spectrum, z: float, z_em: float | None) -> float:
    """The quasar lies behind the absorber, so the forest reaches the absorber's own Lyman α at least."""
    return max(LYMAN_ALPHA_A * (1 + z), forest_end_a(spectrum) if z_em is None else LYMAN_ALPHA_A * (1 + z_em))


def in_telluric_band(wavelength_a: float) -> bool:
    return any(lo <= wavelength_a <= hi for lo, hi in TELLURIC_BANDS_A)

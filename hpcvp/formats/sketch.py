"""A rough picture of a model's absorption, good enough to tell where its lines are and where they are not."""

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Model, Region
from hpcvp.absorber.model.spectrum import GaussianProfile
from hpcvp.arrays import Floats


class Sketch:
    def __init__(self, model: Model) -> None:
        by_ion = {
            ion: np.array([(t.wavelength_a, t.strength) for t in model.atomic.transitions(ion)])
            for ion in {component.ion for component in model.components}
        }
        lines = []
        for component in model.components:
            rest_a, strength = by_ion[component.ion].T
            b_kms = model.b_kms(component)
            depth = 10 ** model.log_n(component) * strength / b_kms
            lines.append([rest_a * (1 + model.parameters[component.z].value), depth, np.full_like(depth, b_kms)])
        self.centre_a, self.depth, self.b_kms = np.concatenate(lines, axis=1)

    def transmission(self, region: Region, wavelength_a: Floats) -> Floats:
        """Gaussian cores widened by the instrument, with no damping wings."""
        sigma_kms = region.instrument.sigma_kms if isinstance(region.instrument, GaussianProfile) else 3.0
        near = np.flatnonzero((self.centre_a > region.lo_a * 0.999) & (self.centre_a < region.hi_a * 1.001))
        optical_depth = np.zeros_like(wavelength_a)
        for centre_a, depth, b_kms in zip(self.centre_a[near], self.depth[near], self.b_kms[near], strict=True):
            width_kms = (b_kms**2 + 2 * sigma_kms**2) ** 0.5
            reach = centre_a * (1 + np.array([-6, 6]) * width_kms / C_KMS)
            pixels = slice(*np.searchsorted(wavelength_a, reach))
            u = C_KMS * (wavelength_a[pixels] / centre_a - 1) / width_kms
            optical_depth[pixels] += depth * b_kms / width_kms * np.exp(-u * u)
        return np.exp(-optical_depth)

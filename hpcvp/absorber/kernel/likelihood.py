"""A model's χ² as a Python object."""

from collections.abc import Iterator

import numpy as np

from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.kernel.build_line_tables import build_line_tables
from hpcvp.absorber.kernel.build_pixel_tables import SEGMENT_PIXELS, allocate_scratch, build_pixel_tables
from hpcvp.absorber.kernel.c_callback import LOG_LIKELIHOOD, publish
from hpcvp.absorber.kernel.records import Kernel
from hpcvp.absorber.model.components import Model
from hpcvp.absorber.model.coordinates import Coordinates
from hpcvp.absorber.model.line_selection import place_lines, region_pixels
from hpcvp.arrays import Floats, Ints
from hpcvp.jit.simd import WIDTH
from hpcvp.sampling.density import Density, evaluate
from hpcvp.sampling.prior import new_prior

_KERNEL_BYTES = 4096


class Likelihood:
    """χ² and its derivatives at coordinates `x`, which `coordinates` converts. One instance serves one thread."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.coordinates = Coordinates.of(model, model.free)
        self.pixels = [region_pixels(model, region) for region in model.regions]
        self.lines, self.left_out = place_lines(model, self.pixels)
        tables = build_line_tables(model, self.lines)
        pixels, self._places = build_pixel_tables(model, self.pixels, tables, self._narrowest_b_kms())
        self.kernel = Kernel(tables, pixels, allocate_scratch(tables, pixels))
        self._published = np.zeros(_KERNEL_BYTES, np.uint8)
        publish(self._published.ctypes.data, self.kernel)

        self.start, lower, upper = (self.coordinates.field(name) for name in ("value", "lower", "upper"))
        mean, precision = self._gaussian_priors()
        prior = new_prior(lower, upper, mean=mean, precision=precision, logarithmic=self.coordinates.is_b)
        self.density = Density(LOG_LIKELIHOOD.address, self._published.ctypes.data, prior)

    def _narrowest_b_kms(self) -> float:
        at_limits = self.model.with_values({p.name: p.lower for p in self.model.free if p.kind == "b_kms"})
        return min(at_limits.b_kms(component) for component in self.model.components)

    def _gaussian_priors(self) -> tuple[Floats, Floats]:
        mean, sd = np.array([p.gaussian or (p.value, np.inf) for p in self.model.free]).reshape(-1, 2).T
        is_z = self.coordinates.is_z
        as_coordinates = self.coordinates.from_users(np.where(is_z, mean, 1.0))
        sd = np.where(is_z, sd / self.coordinates.gains(as_coordinates), sd)
        return np.where(is_z, as_coordinates, mean), sd**-2

    @property
    def pixel_count(self) -> int:
        return sum(int(pixels.good.sum()) for pixels in self.pixels)

    @property
    def degrees_of_freedom(self) -> int:
        return max(self.pixel_count - len(self.start), 1)

    def chi2(self, x: Floats) -> float:
        return 2 * (float(self.kernel.pixels.log_norm[0]) - evaluate(self.density, x))

    def gradient(self, x: Floats) -> Floats:
        """∂χ²/∂x."""
        slopes = np.zeros(len(x))
        evaluate(self.density, x, slopes)
        return -2 * slopes

    def fluxes(self, x: Floats) -> list[Floats]:
        """The model at every pixel of each region."""
        self.chi2(x)
        return self.by_region(self.kernel.pixels.model)

    def by_region(self, padded: np.ndarray) -> list[Floats]:
        """From an array over the kernel's pixels, whose segments are padded."""
        return [padded[place].astype(float) for place in self._places]

    def jacobians(self, x: Floats) -> Iterator[tuple[Ints, Floats]]:
        """For each segment, the coordinates that it depends on and ∂(model/error)/∂x as (coordinate, pixel)."""
        from hpcvp.absorber.kernel.jacobian import segment_jacobian

        self.chi2(x)
        jacobian = np.empty((len(x) + 1, SEGMENT_PIXELS + WIDTH), np.float32)
        used = np.zeros(len(x), np.int64)
        for index, blocks in enumerate(self.kernel.pixels.segments["blocks"]):
            segment_jacobian(self.kernel, index, jacobian, used)
            rows = np.nonzero(used)[0]
            yield rows, jacobian[rows, : WIDTH * blocks].astype(float)

    def information(self, x: Floats) -> matrices.Matrix:
        """JᵀJ, the Gauss-Newton Hessian of χ²/2."""
        return matrices.summed(len(x), ((rows, block @ block.T) for rows, block in self.jacobians(x)))

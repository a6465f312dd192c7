"""A region's continuum, slope, zero level and shift: each a sum of parameters times coefficients, through its links."""

from hpcvp.absorber.kernel.records import CONTINUUM, QUANTITIES, SHIFT, SLOPE, ZERO, LineTables
from hpcvp.arrays import Floats
from hpcvp.jit.compiling import inlined


@inlined
def update_regions(tables: LineTables) -> None:
    for region in tables.regions:
        region.continuum = region.slope = region.zero = region.shift = 0.0
        for link in tables.links[region.first_link : region.stop_link]:
            term = link.derivative * tables.values[link.value]
            quantity = link.quantity % QUANTITIES
            region.continuum += term if quantity == CONTINUUM else 0.0
            region.slope += term if quantity == SLOPE else 0.0
            region.zero += term if quantity == ZERO else 0.0
            region.shift += term if quantity == SHIFT else 0.0


@inlined
def apply_region_chain_rule(tables: LineTables, quantity_slopes: Floats, value_slopes: Floats) -> None:
    for link in tables.links[tables.regions[0].first_link :]:
        value_slopes[link.value] += link.derivative * quantity_slopes[link.quantity]

"""Which components are the absorber's own. The rest, such as forest lines, only happen to lie in its regions."""

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Component, Model

OWN_KMS = 1000.0  # beyond any one absorber's gaps between clouds
UNIDENTIFIED = "??"


def own_components(model: Model) -> tuple[Component, ...]:
    """Those near in redshift to a component that measures a free constant; with none free, all that are identified."""
    identified = tuple(c for c in model.components if c.ion != UNIDENTIFIED) or model.components
    probes = [c for c in identified if c.constant and model.parameters[c.constant].free]
    if not probes:
        return identified

    def velocity_kms(component: Component) -> float:
        return C_KMS * np.log1p(model.parameters[component.z].value)

    probed_kms = np.array([velocity_kms(probe) for probe in probes])
    return tuple(c for c in identified if np.abs(probed_kms - velocity_kms(c)).min() < OWN_KMS)

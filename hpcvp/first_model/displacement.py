"""What a fit would gain if its transitions were moved against each other, to first order."""

import numpy as np

from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit
from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import Kind
from hpcvp.arrays import Floats
from hpcvp.first_model.draft import SHIFT_SD_KMS, Draft, Fitter


class Displacements:
    """χ² as a quadratic in the transitions' shifts, with all else fitted again, the constant included."""

    def __init__(self, fitter: Fitter, draft: Draft) -> None:
        likelihood = Likelihood(fitter.model(draft.clouds, draft.others, shifts=True))
        matrix = matrices.dense(describe_fit(likelihood, likelihood.start).proposal_precision)
        own = np.array([parameter.kind == Kind.SHIFT for parameter in likelihood.model.free])
        cross = matrix[np.ix_(~own, own)]
        precision = matrix[np.ix_(own, own)] - cross.T @ np.linalg.solve(matrix[np.ix_(~own, ~own)], cross)
        for observation in fitter.observations[1:]:  # each of these may move as a whole
            whole = np.array([candidate.observation is observation for candidate in fitter.candidates], float)
            pull = precision @ whole
            precision = precision - np.outer(pull, pull) / (whole @ pull + SHIFT_SD_KMS**-2)
        variance = max(draft.misfit, *(candidate.noise**2 for candidate in fitter.candidates))
        self._precision = precision / variance
        self._pull = -likelihood.gradient(likelihood.start)[own] / 2 / variance

    def gain(self, shifts_kms: Floats) -> float:
        """The fall in χ² if the model's transitions moved by these, allowing for the noise."""
        return float(2 * self._pull @ shifts_kms - shifts_kms @ self._precision @ shifts_kms)

    def singly(self) -> tuple[Floats, Floats]:
        """How far each transition would move if it alone were freed, and the error of that, in km/s."""
        precision = np.maximum(np.diag(self._precision), 1e-6)
        return self._pull / precision, precision**-0.5

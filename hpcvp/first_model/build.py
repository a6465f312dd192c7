"""The whole way from a request to a first model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.fitting.checks import validate
from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import Kind
from hpcvp.arrays import Floats
from hpcvp.first_model import air, extent, growth
from hpcvp.first_model.candidates import unmet_wishes
from hpcvp.first_model.draft import Draft, Fitter
from hpcvp.first_model.request import Request
from hpcvp.first_model.review import mend_one
from hpcvp.first_model.screening import Selection, require_enough, screen
from hpcvp.symbols import SYMBOLS

MOST_MENDS = 40
POOR_FIT = 1.5  # χ² per degree of freedom
SUSPECT_SIGMAS = 4.0
NOISY = 1.3


@dataclass(frozen=True)
class FirstModel:
    selection: Selection
    fitter: Fitter
    draft: Draft
    warnings: tuple[str, ...]


def hessian_error_ppm(likelihood: Likelihood, x: Floats, constant: Kind) -> float:
    kinds = [parameter.kind for parameter in likelihood.model.free]
    return float(describe_fit(likelihood, x).errors[kinds.index(constant)])


def _warnings(selection: Selection, fitter: Fitter, draft: Draft, error_ppm: float) -> Iterator[str]:
    request = selection.request
    symbol = SYMBOLS[fitter.constant]
    yield from unmet_wishes(request, selection.candidates)
    for candidate in fitter.candidates:
        if candidate.doubts:
            yield f"{candidate.label} is kept as asked, but is suspect: {candidate.doubts[0]}."
        if candidate.centre_a < selection.forest_limit_a and fitter.constant == Kind.DALPHA:
            yield f"{candidate.label} lies in the Lyman-α forest."
    if fitter.constant == Kind.DMU:
        yield "Molecular lines lie in the Lyman-α forest, which is masked here and not modelled. Add its interlopers."
    noises = {candidate.observation: candidate.noise for candidate in fitter.candidates}
    if draft.misfit > POOR_FIT * max(noises.values()) ** 2:
        yield f"The first model fits poorly (χ²/ndf = {draft.misfit:.2f}). Check the resolution, and look for blends."
    for observation, noise in noises.items():
        if noise > NOISY:
            yield (
                f"On the scale of a line, {observation.name} scatters {noise:.1f} times as much as its errors predict. "
                f"Where the errors are taken as stated, that of {symbol} is too small by as much, unless error_scale "
                "allows for it."
            )
    for observation in request.observations:
        if observation not in noises:
            yield f"{observation.name} has no usable transition, and is left out."
    if len(draft.clouds) >= request.max_components:
        yield f"The first model stopped at {request.max_components} components. Raise --max-components."
    if (
        not request.velocity_kms
        and np.abs(np.subtract(selection.span_kms, selection.grid.mean())).max() > extent.REACH_KMS
    ):
        yield "The absorption may go on beyond the range that was searched. Give its range with --velocity."
    if (count := len({candidate.transition for candidate in fitter.candidates})) < 4:
        yield f"With {count} transitions, a blend in one can pass for {symbol}."
    if abs(draft.others[fitter.constant]) > SUSPECT_SIGMAS * error_ppm * max(draft.misfit**0.5, *noises.values()):
        yield (
            f"In the first model, {symbol} is over {SUSPECT_SIGMAS:.0f}σ from zero. Air wavelengths, a fault in the "
            "calibration, a blend or a missing component would do that; rule them out first."
        )


def build(request: Request, progress: Callable[[str], None]) -> FirstModel:
    air.refuse_mixed_media(request)
    selection = screen(request)
    fitter = Fitter(selection)
    progress(f"Fitting {len(fitter.candidates)} transitions.")
    draft = growth.grown(fitter, growth.first_draft(fitter))
    settled = False
    air.refuse_air(selection, fitter, draft)
    for _ in range(MOST_MENDS):
        progress(f"{len(draft.clouds)} components: χ² = {draft.chi2:.1f} in {draft.likelihood.pixel_count} pixels.")
        if mend_one(selection, fitter, draft):
            require_enough(selection.candidates, request)
            fitter = Fitter(selection)
            settled = False
            draft = fitter.fit(draft.clouds, draft.others, growth.FULL_ITERATIONS)
        elif settled:
            break
        else:
            draft = growth.grown(fitter, growth.pruned(fitter, draft))
            settled = True
    validate(draft.likelihood)
    warnings = list(_warnings(selection, fitter, draft, hessian_error_ppm(draft.likelihood, draft.x, fitter.constant)))
    if not settled:
        warnings.append("Faults were still being found when the first model was written. Look at every transition.")
    return FirstModel(selection, fitter, draft, tuple(warnings))

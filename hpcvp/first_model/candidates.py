"""The transitions that the spectrum covers, and those among them that are unfit whatever their pixels show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from hpcvp.absorber.model.atomic_data import C_KMS, COARSEST_WAVELENGTH_KMS, Transition, element_of, is_molecule
from hpcvp.absorber.model.spectrum import good_pixels, within
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.first_model.request import Observation, Range, Request
from hpcvp.formats.config import transitions as names

# Column densities relative to Mg II, good to a factor of ten or so. They rank the lines and enter no fit.
TYPICAL_COLUMNS = {"MgII": 1.0, "SiII": 1.5, "FeII": 0.5, "AlII": 0.08, "NiII": 0.03, "MgI": 0.01, "CrII": 0.01}
TYPICAL_COLUMNS |= {"MnII": 0.005, "CaII": 0.005, "ZnII": 0.003, "TiII": 0.002, "NaI": 0.002, "FeI": 0.0003}
UNDETECTED = "not detected"
IN_FOREST = "in the Lyman-α forest"


@dataclass(frozen=True)
class Mask:
    lo_kms: float
    hi_kms: float
    reason: str


@dataclass(eq=False)
class Candidate:
    """A transition in one spectrum, and what has been decided about it."""

    observation: Observation
    transition: Transition
    name: str  # as a config spells it
    label: str  # the same, with its spectrum if there are several
    centre_a: float
    chosen: bool  # named by the user, so no rule on its ion or its wavelength applies
    kept: bool  # used whatever it looks like
    noise: float = 1.0  # its spectrum's scatter on the scale of a line, over what the errors predict
    left_out: str = ""  # the reason
    doubts: list[str] = field(default_factory=list)  # reasons that `kept` overruled
    masks: list[Mask] = field(default_factory=list)

    @property
    def ion(self) -> str:
        return self.transition.ion

    @property
    def strength(self) -> float:
        """Proportional to the optical depth in a typical absorber."""
        return TYPICAL_COLUMNS.get(self.ion, 1.0) * self.transition.oscillator_strength * self.transition.wavelength_a

    def reject(self, reason: str) -> None:
        if not self.kept:
            self.left_out = reason
        elif reason not in self.doubts:
            self.doubts.append(reason)

    def wavelengths_a(self, lo_kms: float, hi_kms: float) -> Range:
        return self.centre_a * (1 + lo_kms / C_KMS), self.centre_a * (1 + hi_kms / C_KMS)

    def velocities_kms(self, wavelength_a: Floats) -> Floats:
        return C_KMS * (wavelength_a / self.centre_a - 1)

    def masks_a(self, request: Request) -> list[Range]:
        """The user's masks and its own."""
        ranges = [*request.masks_kms, *((mask.lo_kms, mask.hi_kms) for mask in self.masks)]
        return [*request.masks_a, *(self.wavelengths_a(*pair) for pair in ranges)]

    def pixels(self, request: Request, span_kms: Range) -> tuple[Floats, Floats, Floats]:
        """Wavelength, flux and error of its good pixels that no mask covers. The error includes `noise`."""
        spectrum = self.observation.spectrum
        inside = spectrum.pixels_between(*self.wavelengths_a(*span_kms))
        wavelength_a = spectrum.wavelength_a[inside]
        flux = spectrum.flux[inside]
        error = spectrum.error[inside]
        good = good_pixels(flux, error) & ~within(wavelength_a, self.masks_a(request))
        return wavelength_a[good], flux[good], self.noise * error[good]


def in_use(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if not candidate.left_out]


def _named(texts: Sequence[str], request: Request, option: str) -> set[Transition]:
    atomic = request.atomic
    where = f"{request.where}: {option}"
    found: set[Transition] = set()
    for text in texts:
        pattern = f"{text} *" if text.replace(" ", "") in atomic.lines else text
        if names.is_pattern(pattern):
            found.update(names.matching(pattern, list(atomic.lines), atomic, where))
        else:
            found.update(names.named(text, atomic, where))
    return found


def unmet_wishes(request: Request, candidates: Sequence[Candidate]) -> Iterator[str]:
    present = {candidate.transition for candidate in candidates}
    for key in ("only", "keep"):
        for text in getattr(request, key):
            if not _named([text], request, f"--{key}") & present:
                yield f"--{key} {text}: the spectrum has no pixels there at z = {request.z}, so it is not used."


def _name(transition: Transition, request: Request) -> str:
    namesakes = sum(other.name == transition.name for other in request.atomic.transitions(transition.ion))
    return transition.name if namesakes == 1 else f"{transition.ion} {transition.wavelength_a:.2f}"


def _atomic_fault(transition: Transition) -> str:
    if transition.sensitivity is None:
        return f"no {'K' if is_molecule(transition.ion) else 'q'} coefficient in the atomic data"
    step_a = max(line.wavelength_step_a for line in transition.lines)
    return "its wavelength is too coarse" if C_KMS * step_a / transition.wavelength_a > COARSEST_WAVELENGTH_KMS else ""


def _is_offered(transition: Transition) -> bool:
    """Worth a line in the config unasked. Some tables write a q of 0 where none is known."""
    return not is_molecule(transition.ion) and bool(transition.sensitivity)


def covered(request: Request, span_kms: Range, forest_limit_a: float) -> list[Candidate]:
    only, keep, drop = (_named(getattr(request, key), request, f"--{key}") for key in ("only", "keep", "drop"))
    every = [transition for ion in request.atomic.lines for transition in request.atomic.transitions(ion)]
    found = []
    for transition, observation in product(every, request.observations):
        chosen = transition in only or transition in keep
        if not chosen and (only or not _is_offered(transition)):
            continue
        centre_a = transition.wavelength_a * (1 + request.z)
        name = _name(transition, request)
        label = f"{name} of {observation.name}" if len(request.observations) > 1 else name
        candidate = Candidate(observation, transition, name, label, centre_a, chosen, transition in keep)
        if len(candidate.pixels(request, span_kms)[0]) < 3:
            continue
        found.append(candidate)
        if transition in drop:
            candidate.left_out = "dropped, as asked"
        elif fault := _atomic_fault(transition):
            candidate.left_out = fault
        elif not chosen and transition.ion not in TYPICAL_COLUMNS:
            is_low = transition.ion.removeprefix(element_of(transition.ion)).rstrip("*") in ("I", "II")
            candidate.left_out = f"{'an unusual' if is_low else 'a higher'} ion, whose structure may differ"
        elif not chosen and centre_a < forest_limit_a:
            candidate.left_out = IN_FOREST
    if len({is_molecule(candidate.ion) for candidate in in_use(found)}) > 1:
        raise InputError(f"{request.where}: molecules and metals seldom share components. Choose one kind with --only.")
    return sorted(found, key=lambda c: (-TYPICAL_COLUMNS.get(c.ion, 0.0), c.ion, c.centre_a))

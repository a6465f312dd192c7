"""A first model as the config that a person would write."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcvp.absorber.model.components import Model
from hpcvp.first_model.build import FirstModel
from hpcvp.first_model.candidates import UNDETECTED, Candidate
from hpcvp.first_model.draft import CONTINUUM_SD, SHIFT_SD_KMS, SLOPE_SD, ZERO_SD
from hpcvp.first_model.request import Observation
from hpcvp.formats.companions import relative
from hpcvp.formats.config.write import file_keys, inline, table_text
from hpcvp.symbols import SYMBOLS

# The mean and the width of each prior, and the decimals of a fitted value.
LEVELS = {"continuum": (1.0, CONTINUUM_SD, 5), "slope": (0.0, SLOPE_SD, 2), "zero": (0.0, ZERO_SD, 4)}


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 118, initial_indent="# ", subsequent_indent="# ")


def _level(key: str, value: float | None = None) -> dict[str, Any]:
    mean, deviation, decimals = LEVELS[key]
    return {"value": mean if value is None else round(value, decimals), "gaussian": [mean, deviation]}


@dataclass(frozen=True)
class _Writer:
    first: FirstModel
    folder: Path
    fitted: Model | None

    @property
    def has_several_spectra(self) -> bool:
        return len(self.first.selection.request.observations) > 1

    def text(self) -> str:
        request = self.first.selection.request
        fitter = self.first.fitter
        symbol = SYMBOLS[fitter.constant]
        lines = [f"# A first model from `hpcvp init`. {symbol} was free while it was built, and starts at 0."]
        if self.first.warnings:
            lines += ["", "# These are repeated with every result. Remove those that you have dealt with."]
            lines += ["warnings = [", *(f"  {inline(warning)}," for warning in self.first.warnings), "]"]
        lines += ["", f"redshift = {inline(request.z)}", f"velocity_kms = {inline(self.first.selection.span_kms)}"]
        if request.atomic.path:
            lines.append(f"atom = {inline(relative(request.atomic.path, self.folder))}")
        lines += ["", *self._used(), "", *self._left_out(), ""]
        if request.masks_kms:
            lines.append(f"masks_kms = {inline(request.masks_kms)}")
        if not self.has_several_spectra:
            lines += [*self._masks(fitter.observations[0]), ""]
        lines.append(f"continuum = {inline(_level('continuum'))} # for a transition that has none of its own")
        lines.append(f"slope = {inline(_level('slope'))} # 30 is 1% in 100 km/s")
        if fitter.is_saturated:
            lines.append(f"zero = {inline(_level('zero'))} # saturated lines depend on the zero level")
        if fitter.broadening:
            lines.append(f"broadening = {inline(fitter.broadening)} # b_kms is that of the first ion in log_n")
        return "\n".join([*lines, "", *map(self._spectrum, fitter.observations), *self._components()])

    def _region_keys(self, candidate: Candidate) -> dict[str, Any]:
        spectrum = candidate.observation.name if self.has_several_spectra else None
        return {"transition": candidate.name, "spectrum": spectrum}

    def _fitted_levels(self) -> dict[Candidate, dict[str, Any]]:
        """Transitions that overlap are read as one region, whose levels only one of them may state."""
        if self.fitted is None:
            return {}
        fitter = self.first.fitter
        found = {}
        middle_kms = sum(fitter.span_kms) / 2
        for region in self.fitted.regions:
            owner = next(
                candidate
                for candidate in fitter.candidates
                if region.lo_a < candidate.wavelengths_a(middle_kms, middle_kms)[0] < region.hi_a
                and (not self.has_several_spectra or candidate.observation.name == region.spectrum_name)
            )
            names = {key: getattr(region, key) for key in LEVELS}
            found[owner] = {key: _level(key, self.fitted.parameters[name].value) for key, name in names.items() if name}
        return found

    def _used(self) -> Iterator[str]:
        levels = self._fitted_levels()
        yield "# The transitions in use, with their fitted levels. Put a # before a line to drop it."
        yield "region = ["
        for candidate in self.first.fitter.candidates:
            yield f"  {inline(self._region_keys(candidate) | levels.get(candidate, {}))}, # {candidate.centre_a:.0f} Å"
        if self.has_several_spectra:
            yield from self._restorable()
        yield "]"

    def _restorable(self) -> Iterator[str]:
        for c in self.first.selection.candidates:
            if c.left_out not in ("", UNDETECTED) and c.observation in self.first.fitter.observations:
                entry = inline(self._region_keys(c) if self.has_several_spectra else c.name)
                yield f"  # {entry + ',':<16} # {c.centre_a:.0f} Å: {c.left_out}"

    def _left_out(self) -> Iterator[str]:
        yield "# Remove the # before a transition to restore it. If the components lack its ion, use `init --keep`."
        if not self.has_several_spectra:
            yield from ["transitions = [", *self._restorable(), "]"]
        if undetected := [c.label for c in self.first.selection.candidates if c.left_out == UNDETECTED]:
            yield from _comment(f"Covered but not detected: {', '.join(undetected)}.")

    def _masks(self, observation: Observation) -> Iterator[str]:
        yield "# Ranges to leave out, in observed vacuum Å."
        rows = [f"  {inline(pair)}," for pair in self.first.selection.request.masks_a]
        for candidate in (c for c in self.first.fitter.candidates if c.observation is observation):
            for mask in sorted(candidate.masks, key=lambda mask: mask.lo_kms):
                lo_a, hi_a = candidate.wavelengths_a(mask.lo_kms, mask.hi_kms)
                where = f"{candidate.name}, {mask.lo_kms:.0f} to {mask.hi_kms:.0f} km/s"
                rows.append(f"  [{lo_a:.3f}, {hi_a:.3f}], # {where}: {mask.reason}")
        yield from ["masks_a = [", *rows, "]"] if rows else ["masks_a = []"]

    def _spectrum(self, observation: Observation) -> str:
        spectrum = observation.spectrum
        keys = file_keys(str(spectrum.path), spectrum.options, self.folder) | {"fwhm_kms": observation.fwhm_kms}
        if not self.has_several_spectra:
            return table_text("[spectrum]", keys)
        if observation is not self.first.fitter.observations[0]:
            keys["shift_kms"] = {"value": self._fitted_shift_kms(observation), "gaussian": [0.0, SHIFT_SD_KMS]}
        table = table_text("[[spectrum]]", {"name": observation.name} | keys)
        return table + "".join(f"{line}\n" for line in self._masks(observation))

    def _fitted_shift_kms(self, observation: Observation) -> float:
        if self.fitted is None:
            return self.first.draft.others[f"shift_{self.first.fitter.observations.index(observation)}"]
        name = next(region.shift for region in self.fitted.regions if region.spectrum_name == observation.name)
        return round(self.fitted.parameters[str(name)].value, 4)

    def _components(self) -> Iterator[str]:
        fitter = self.first.fitter
        clouds = self.first.draft.clouds
        if self.fitted:
            clouds = fitter.clouds_in({name: parameter.value for name, parameter in self.fitted.parameters.items()})
        for cloud in sorted(clouds, key=lambda cloud: cloud.v_kms):
            keys = {
                "v_kms": round(cloud.v_kms, 3),
                "b_kms": round(cloud.b_kms, 3),
                "thermal_fraction": round(cloud.thermal_fraction, 3) if fitter.broadening == "both" else None,
                "log_n": {ion: round(value, 4) for ion, value in cloud.log_n.items()},
            }
            yield table_text("[[component]]", keys)


def config_text(first: FirstModel, folder: Path, fitted: Model | None = None) -> str:
    """Paths start from `folder`. `fitted` is an earlier text, read back and fitted, whose values to start from.

    The constant's fitted value is left out, so that the run can still be blinded.
    """
    return _Writer(first, folder, fitted).text()

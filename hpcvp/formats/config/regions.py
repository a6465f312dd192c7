"""A config's spectra, transitions and `[[region]]` tables as regions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS, AtomicData, Transition
from hpcvp.absorber.model.components import Kind, Region
from hpcvp.absorber.model.spectrum import (
    FWHM_PER_SIGMA,
    GaussianProfile,
    Instrument,
    Spectrum,
    TabulatedProfile,
    good_pixels,
)
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_REGIONS, refuse_above
from hpcvp.formats.config import transitions
from hpcvp.formats.config.schema import Config, RegionTable, Resolution, SpectrumTable, Value
from hpcvp.formats.config.values import Values
from hpcvp.formats.profiles import about_middle, on_whole_steps
from hpcvp.formats.sources import Sources
from hpcvp.formats.spectra.options import SpectrumOptions
from hpcvp.formats.text import suggestion

# The key in a config, the field of `Region`, and the value that a bare name starts from.
_NUISANCES = (
    (Kind.CONTINUUM, "continuum", 1.0),
    (Kind.SLOPE, "slope", 0.0),
    (Kind.ZERO, "zero", 0.0),
    (Kind.SHIFT, "shift", 0.0),
)


def file_options(table: SpectrumOptions, sources: Sources) -> dict[str, object]:
    options = table.model_dump(include=set(SpectrumOptions.model_fields), exclude_defaults=True)
    return options | ({"error_file": str(sources.folder / table.error_file)} if table.error_file else {})


@dataclass(frozen=True)
class _Source:
    index: int
    name: str
    table: SpectrumTable
    spectrum: Spectrum | None

    def covers(self, lo_a: float, hi_a: float, share: float) -> bool:
        """Whether more than `share` of the range has good pixels."""
        if self.table.wavelength_a and not self.table.wavelength_a[0] <= lo_a < hi_a <= self.table.wavelength_a[1]:
            return False
        if self.spectrum is None:
            return True
        pixels = self.spectrum.pixels_between(lo_a, hi_a)
        good = self.spectrum.wavelength_a[pixels][good_pixels(self.spectrum.flux[pixels], self.spectrum.error[pixels])]
        if len(good) < 2:
            return False
        steps = sorted(good[1:] - good[:-1])
        return bool(len(good) * steps[len(steps) // 2] > share * (hi_a - lo_a))


@dataclass(frozen=True)
class _Window:
    source: _Source
    lo_a: float
    hi_a: float
    name: str
    masks_a: tuple[tuple[float, float], ...]
    where: str
    table: RegionTable | None = None
    index: int = 0  # of `table`
    transition: Transition | None = None


class RegionReader:
    def __init__(self, config: Config, atomic: AtomicData, ions: Sequence[str], values: Values, files: Sources) -> None:
        self.config = config
        self.atomic = atomic
        self.ions = ions
        self.values = values
        self.files = files
        self.at = values.at
        self.sources = [self._source(table, index) for index, table in enumerate(config.spectrum)]
        if len({source.name for source in self.sources}) < len(self.sources):
            raise InputError(f"{self.at('spectrum')}: two spectra have the same name or file. Give each its own name.")
        self.windows = self._windows()

    def _source(self, table: SpectrumTable, index: int) -> _Source:
        where = self.at("spectrum", index, "file")
        spectrum = None
        if table.file is not None:
            options = file_options(table, self.files)
            spectrum = self.files.spectrum(self.files.find(table.file), table.file, where, options)
        elif self.files.need_spectra and self.config.simulation is None:
            raise InputError(f"{where}: the spectrum needs a file, or the config a [simulation] table.")
        unnamed = table.file or ("spectrum" if len(self.config.spectrum) == 1 else f"spectrum_{index + 1}")
        return _Source(index, unnamed if table.name is None else table.name, table, spectrum)

    def _windows(self) -> list[_Window]:
        detailed = [w for index, table in enumerate(self.config.region) for w in self._of_table(table, index)]
        listed = [
            window
            for text in self.config.transitions
            for window in self._of_transition(text, self.sources, None, self.at("transitions"))
        ]
        # A [[region]] takes the place of the same transition in the list.
        own = {(window.source.index, window.transition) for window in detailed}
        ordered: dict[object, _Window] = {}
        for window in listed:
            key = (window.source.index, window.transition)
            if key in own:
                ordered |= {id(w): w for w in detailed if (w.source.index, w.transition) == key}
            else:
                ordered.setdefault(key, window)
        ordered |= {id(window): window for window in detailed}
        if not ordered:
            raise InputError(f"{self.at.path}: has nothing to fit. List transitions that the spectrum covers.")
        refuse_above(len(ordered), 10 * MAX_REGIONS, "regions", self.at.path)
        return self._joined(list(ordered.values()))

    def _of_table(self, table: RegionTable, index: int) -> Iterator[_Window]:
        where = self.at("region", index)
        sources = [source for source in self.sources if table.spectrum in (None, source.name)]
        if not sources:
            hint = suggestion(str(table.spectrum), [source.name for source in self.sources])
            raise InputError(f"{self.at('region', index, 'spectrum')}: no spectrum is named {table.spectrum!r}.{hint}")
        if table.wavelength_a:
            # Where none covers it, keep one: the check of the model says what is wrong.
            for source in [s for s in sources if s.covers(*table.wavelength_a, 0)] or sources[:1]:
                yield _Window(source, *table.wavelength_a, table.name or "", tuple(table.masks_a), where, table, index)
        else:
            for window in self._of_transition(table.transition or "", sources, table, where):
                yield replace(window, index=index)

    def _of_transition(
        self, text: str, sources: list[_Source], table: RegionTable | None, where: str
    ) -> Iterator[_Window]:
        velocities = (table and table.velocity_kms) or self.config.velocity_kms
        if self.config.redshift is None or velocities is None or velocities[0] <= -C_KMS:
            raise InputError(f"{where}: transitions need a redshift and a velocity_kms range at the top of the config.")
        pattern = transitions.is_pattern(text)
        found = (
            transitions.matching(text, self.ions, self.atomic, where)
            if pattern
            else transitions.named(text, self.atomic, where)
        )
        for transition in found:
            if transition.ion not in self.ions:
                raise InputError(f"{where}: {text!r} is listed, but no component has a log_n for {transition.ion}.")
            centre_a = transition.wavelength_a * (1 + self.config.redshift)
            (lo_a, hi_a), *masks = (
                (centre_a * (1 + lo / C_KMS), centre_a * (1 + hi / C_KMS))
                for lo, hi in (velocities, *self.config.masks_kms, *(table.masks_kms if table else ()))
            )
            masks += table.masks_a if table else []
            covering = [source for source in sources if source.covers(lo_a, hi_a, 0.8 if pattern else 0)]
            if not covering and not pattern:
                raise InputError(
                    f"{where}: {text!r} falls at {lo_a:.2f} to {hi_a:.2f} Å, outside the spectrum or where it has no "
                    "good pixels. Drop the transition, or check the redshift and the spectrum's wavelength unit."
                )
            name = (table and table.name) or transition.name
            for source in covering:
                yield _Window(source, lo_a, hi_a, name, tuple(masks), where, table, 0, transition)

    def _joined(self, windows: list[_Window]) -> list[_Window]:
        """Overlapping transitions become one region, so that no pixel counts twice."""
        kept: dict[int, _Window] = {}
        last = None
        for place, window in sorted(enumerate(windows), key=lambda pair: (pair[1].source.index, pair[1].lo_a)):
            before = kept[last] if last is not None else None
            if last is None or before is None or before.source is not window.source or before.hi_a < window.lo_a:
                kept[place] = window
                last = place
                continue
            own = [w for w in (before, window) if _settings(w.table)]
            clash = len(own) == 2 and _settings(before.table) != _settings(window.table)
            if before.transition and window.transition and not clash:
                kept[last] = replace(
                    own[0] if own else before,
                    lo_a=before.lo_a,
                    hi_a=max(before.hi_a, window.hi_a),
                    name=" + ".join(dict.fromkeys([*before.name.split(" + "), window.name])),
                    masks_a=tuple(dict.fromkeys(before.masks_a + window.masks_a)),
                )
            elif self.config.allow_overlap or before.hi_a == window.lo_a:
                kept[place] = window
                last = place if window.hi_a > before.hi_a else last
            else:
                raise InputError(
                    f"{window.where}: the region from {window.lo_a:.2f} to {window.hi_a:.2f} Å overlaps the one from "
                    f"{before.lo_a:.2f} to {before.hi_a:.2f} Å, so pixels would count twice and errors be too small. "
                    "Make them one region, or set allow_overlap = true."
                )
        return [kept[place] for place in sorted(kept)]

    def read(self) -> tuple[Region, ...]:
        return tuple(self._region(window, number) for number, window in enumerate(self.windows, 1))

    def _region(self, window: _Window, number: int) -> Region:
        source = window.source
        table = window.table
        names: dict[str, Any] = {}
        levels = ((table, ("region", window.index)), (source.table, ("spectrum", source.index)), (self.config, ()))
        for kind, field, default in _NUISANCES:
            stated = ((getattr(level, kind.value, None), keys) for level, keys in levels)
            given, keys = next(((given, keys) for given, keys in stated if given), (Value(off=True), ()))
            if not given.off:
                # A spectrum's shift is one offset for all its regions.
                shared = kind == Kind.SHIFT and keys[:1] == ("spectrum",)
                automatic = f"{kind}_spectrum_{source.index + 1}" if shared else f"{kind}_{number}"
                start = None if given.name else default
                names[field] = self.values.use(given, kind, automatic, self.at(*keys, kind.value), default=start)
        wide = [*source.table.masks_a, *self.config.masks_a]
        masks = (*window.masks_a, *(mask for mask in wide if mask[0] <= window.hi_a and mask[1] >= window.lo_a))
        where = self.at("spectrum", source.index)
        middle_a = (window.lo_a + window.hi_a) / 2
        own = table and self._instrument(table, middle_a, window.where)
        instrument = own or self._instrument(source.table, middle_a, where)
        if instrument is None:
            raise InputError(f"{where}: the spectrum needs its resolution, as fwhm_kms or resolving_power.")
        pivot_a = table.pivot_a if table else None
        extent = (source.spectrum, window.lo_a, window.hi_a, instrument, window.name, masks)
        return Region(*extent, pivot_a=pivot_a, spectrum_name=source.name, **names)

    def _tabulated(self, table: Resolution, name: str, wavelength_a: float, where: str) -> TabulatedProfile:
        path = self.files.find(name)
        if path is None:
            raise InputError(f"{where}: the profile {name!r} was not found. Paths start from {self.files.folder}/.")
        profiles = self.files.profile_table(path)
        column = profiles.column_for(table.profile_column, wavelength_a, where)
        profile = profiles.profile(column, table.profile_steps_per_pixel, where)
        if profiles.names:
            self.files.note(
                f"{path.name}: the profile under {profiles.names[column]} is used near {wavelength_a:.0f} Å."
            )
        lean_steps = np.average(np.arange(len(profile.weights)), weights=profile.weights) - len(profile.weights) // 2
        if not profiles.is_line_image and abs(lean_steps) > 0.02 * profile.steps_per_pixel:
            self.files.warnings.append(
                f"{path.name}: the profile is lopsided, and is applied as VPFIT applies a pfinst file: its first rows "
                "spread a line to the red. If it is the image of a line, give it offsets under the heading 'pixel'."
            )
        if table.profile_steps_per_pixel is None:
            self.files.note(f"{path.name}: its pixels are taken to be the spectrum's, which must not be rebinned.")
        return profile

    def _instrument(self, table: Resolution, wavelength_a: float, where: str) -> Instrument | None:
        if table.profile_file is not None:
            return self._tabulated(table, table.profile_file, wavelength_a, where)
        if table.profile_steps_per_pixel:
            weights = np.array(table.profile_weights)
            return on_whole_steps(about_middle(len(weights), table.profile_steps_per_pixel, where), weights, where)
        fwhm_kms = C_KMS / table.resolving_power if table.resolving_power else table.fwhm_kms
        sigma_kms = fwhm_kms / FWHM_PER_SIGMA if fwhm_kms else table.sigma_kms
        return GaussianProfile(sigma_kms) if sigma_kms else None


def _settings(table: RegionTable | None) -> dict[str, object]:
    """What two regions must agree on to be joined."""
    extent = {"transition", "velocity_kms", "name", "masks_a", "masks_kms", "spectrum"}
    return table.model_dump(exclude_none=True, exclude=extent) if table else {}

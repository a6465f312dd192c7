"""The files that one model draws on: finding them, reading each once, and recording what was read."""

from collections.abc import Mapping
from pathlib import Path

from hpcvp.absorber.model.spectrum import Spectrum, TabulatedProfile
from hpcvp.errors import InputError
from hpcvp.formats.spectra.read import read_with_options
from hpcvp.formats.text import number, read_text, sha256_of

PARENT_LEVELS = 3


class Sources:
    def __init__(self, model_path: Path, need_spectra: bool, search_parents: bool = False) -> None:
        self.folder = model_path.parent
        self.need_spectra = need_spectra
        self.inputs: dict[str, str] = {}
        self.notes: list[str] = []
        # VPFIT's paths start from the folder that it ran in, which may lie above the model's.
        self._parents = list(self.folder.resolve().parents)[:PARENT_LEVELS] if search_parents else []
        self._spectra: dict[tuple[Path, str], Spectrum] = {}
        self._profiles: dict[tuple[Path, int], TabulatedProfile] = {}
        self.record(model_path)

    def find(self, name: str, current_folder: bool = True) -> Path | None:
        folders = [self.folder, *self._parents, *([Path()] if self._parents and current_folder else [])]
        try:
            return next((folder / name for folder in folders if (folder / name).is_file()), None)
        except OSError:  # a name that no file can have
            return None

    def record(self, path: Path) -> None:
        digest = sha256_of(path)
        name = path.name
        while self.inputs.get(name, digest) != digest:  # two files of one name, in different folders
            name += "'"
        self.inputs[name] = digest

    def spectrum(
        self,
        path: Path | None,
        name: str,
        where: str,
        options: Mapping[str, object],
        vacuum_unless_stated: bool = False,
    ) -> Spectrum | None:
        """`path` is what `find` made of `name`."""
        if path is None:
            if self.need_spectra:
                raise InputError(f"{where}: the spectrum {name!r} was not found. Paths start from {self.folder}/.")
            return None
        key = (path.resolve(), repr(sorted(options.items())))
        if key not in self._spectra:
            spectrum = self._spectra[key] = read_with_options(path, options, vacuum_unless_stated)
            self.record(path)
            if "error_file" in spectrum.options:
                self.record(path.parent / str(spectrum.options["error_file"]))
            if path != self.folder / name:
                self.notes.append(f"{name}: found as {path}.")
            self.notes.append(f"{path.name}: {' '.join(spectrum.notes)}")
        return self._spectra[key]

    def profile(self, name: str, steps_per_pixel: int, where: str) -> TabulatedProfile:
        path = self.find(name)
        if path is None:
            raise InputError(
                f"{where}: the instrument profile {name!r} was not found. (A fort.26 cuts long paths short.)"
            )
        if (path, steps_per_pixel) not in self._profiles:
            profile = TabulatedProfile(_read_weights(path), steps_per_pixel, str(path.resolve()))
            self._profiles[path, steps_per_pixel] = profile
            self.record(path)
        return self._profiles[path, steps_per_pixel]


def _read_weights(path: Path) -> tuple[float, ...]:
    rows: list[list[float]] = []
    for line, text in enumerate(read_text(path).split("\n"), 1):
        values = [number(field) for field in text.partition("!")[0].partition("#")[0].replace(",", " ").split()]
        if not values or (not rows and all(value is None for value in values)):
            continue
        if None in values or len(values) > 2 or (rows and len(values) != len(rows[0])):
            raise InputError(f"{path}, line {line}: expected a weight, or an offset and a weight, on every row.")
        rows.append([value or 0.0 for value in values])
    if len(rows[0] if rows else []) == 2 and rows[0][0] > rows[-1][0]:
        raise InputError(f"{path}: the offsets fall. List the profile from blue to red.")
    return normalised_weights([row[-1] for row in rows], str(path))


def normalised_weights(weights: list[float], where: str) -> tuple[float, ...]:
    total = sum(weights)
    if len(weights) % 2 == 0 or not 0 < total < float("inf") or len(weights) > 100_001:
        raise InputError(f"{where}: an instrument profile needs an odd number of weights, with a positive sum.")
    return tuple(weights) if abs(total - 1) < 1e-12 else tuple(weight / total for weight in weights)

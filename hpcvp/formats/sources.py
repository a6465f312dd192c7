"""The files that one model draws on: finding them, reading each once, and recording what was read."""

import os
from collections.abc import Mapping
from pathlib import Path

from hpcvp.absorber.model.spectrum import Spectrum
from hpcvp.errors import InputError
from hpcvp.formats.profiles import ProfileTable, read_profile_table
from hpcvp.formats.spectra.read import read_with_options
from hpcvp.formats.text import sha256_of

PARENT_LEVELS = 3


class Sources:
    def __init__(self, model_path: Path, need_spectra: bool, search_parents: bool = False) -> None:
        self.folder = model_path.parent
        self.need_spectra = need_spectra
        self.inputs: dict[str, str] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []
        # VPFIT's paths start from the folder that it ran in, which may lie above the model's.
        self._parents = list(self.folder.resolve().parents)[:PARENT_LEVELS] if search_parents else []
        self._spectra: dict[tuple[Path, str], Spectrum] = {}
        self._profile_tables: dict[Path, ProfileTable] = {}
        self.record(model_path)

    def folders(self, current_folder: bool = True) -> list[Path]:
        return [self.folder, *self._parents, *([Path()] if self._parents and current_folder else [])]

    def find(self, name: str) -> Path | None:
        try:
            return next((folder / name for folder in self.folders() if (folder / name).is_file()), None)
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
            self.warnings += [f"{path.name}: {warning}" for warning in spectrum.warnings]
        return self._spectra[key]

    def profile_table(self, path: Path) -> ProfileTable:
        if path not in self._profile_tables:
            self._profile_tables[path] = read_profile_table(path)
            self.record(path)
        return self._profile_tables[path]

    def starting_with(self, start: str) -> list[Path]:
        """The files whose paths start so, from the first folder that has any."""
        head, tail = os.path.split(start)
        for folder in self.folders():
            try:
                entries = sorted(entry for entry in (folder / head).iterdir() if entry.name.startswith(tail))
                inside = (sorted(entry.rglob("*")) if entry.is_dir() else [entry] for entry in entries)
                found = [path for paths in inside for path in paths if path.is_file()]
            except OSError:
                continue
            if found:
                return found
        return []

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

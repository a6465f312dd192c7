"""Tabulated instrument profiles: VPFIT's pfinst files, and STScI's line-spread tables for COS and STIS."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcvp.absorber.model.spectrum import TabulatedProfile
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_PROFILE_WEIGHTS, refuse_above
from hpcvp.formats.text import number, read_lines

_SHORTEST_WAVELENGTH_A = 800.0  # a heading below this is no wavelength
_EVEN_STEPS = 0.05  # offsets are printed with few digits


@dataclass(frozen=True, eq=False)
class ProfileTable:
    path: Path
    weights: Floats  # (row, column), from blue to red
    offsets: Floats | None  # of each row, in any unit
    in_pixels: bool  # a heading says that the offsets are
    names: tuple[str, ...]  # of the columns of `weights`; may be empty
    wavelengths_a: Floats | None  # of each column

    @property
    def is_line_image(self) -> bool:
        """STScI tabulates the image of a narrow line. A pfinst file holds its mirror image."""
        return self.in_pixels or self.wavelengths_a is not None or self.weights.shape[1] > 1

    def column_for(self, asked: int | str | None, wavelength_a: float, where: str) -> int:
        count = self.weights.shape[1]
        listing = ", ".join(self.names) or f"1 to {count}"
        if asked is not None:
            if str(asked) in self.names:
                return self.names.index(str(asked))
            if isinstance(asked, int) and 1 <= asked <= count:
                return asked - 1
            raise InputError(f"{where}: profile_column = {asked!r} is not a profile in {self.path.name}: {listing}.")
        if self.wavelengths_a is not None:
            distances = np.abs(self.wavelengths_a - wavelength_a)
            if distances.min() > max(np.diff(self.wavelengths_a).max(), 0.05 * wavelength_a):
                raise InputError(
                    f"{where}: {self.path.name} has profiles from {self.names[0]} to {self.names[-1]}, and none near "
                    f"{wavelength_a:.0f} Å. Use the table of that grating, or choose one with profile_column."
                )
            return int(distances.argmin())
        if count > 1:
            raise InputError(f"{where}: {self.path.name} holds {count} profiles. Set profile_column to one: {listing}.")
        return 0

    def profile(self, column: int, steps_per_pixel: float | None, where: str) -> TabulatedProfile:
        """`steps_per_pixel` counts rows in a pixel of the spectrum, which may be binned."""
        positions = self._positions_in_pixels(steps_per_pixel, where)
        weights = self.weights[:, column]
        if self.is_line_image:
            positions = -positions[::-1]
            weights = weights[::-1]
        return on_whole_steps(positions, weights, str(self.path), str(self.path.resolve()))

    def _positions_in_pixels(self, steps_per_pixel: float | None, where: str) -> Floats:
        offsets = self.offsets
        rows = np.arange(len(self.weights), dtype=float)
        if offsets is None or not offsets[0] < 0 < offsets[-1]:  # or they only count the rows
            if steps_per_pixel is None:
                raise InputError(f"{where}: set profile_steps_per_pixel to the rows of {self.path.name} in one pixel.")
            return about_middle(len(rows), steps_per_pixel, str(self.path))
        step = (offsets[-1] - offsets[0]) / rows[-1]
        is_even = np.abs(offsets - offsets[0] - step * rows).max() < _EVEN_STEPS * step
        if steps_per_pixel is None and self.in_pixels:
            return offsets[0] + step * rows if is_even else offsets
        if steps_per_pixel is None:
            raise InputError(
                f"{where}: {self.path.name} does not give the unit of its offsets. Set profile_steps_per_pixel, "
                f"which is {1 / step:.4g} if they are in pixels, or put the heading 'pixel' above them."
            )
        if not is_even:
            raise InputError(
                f"{where}: the offsets in {self.path.name} are uneven. Give them in pixels, under the heading "
                "'pixel', and leave out profile_steps_per_pixel."
            )
        centre = -offsets[0] / step
        centre = round(centre) if abs(centre - round(centre)) < _EVEN_STEPS else centre
        return (rows - centre) / steps_per_pixel


def about_middle(count: int, steps_per_pixel: float, where: str) -> Floats:
    if count % 2 == 0:
        raise InputError(f"{where}: an instrument profile needs an odd number of weights, so that one is its centre.")
    return (np.arange(count) - count // 2) / steps_per_pixel


def on_whole_steps(positions: Floats, weights: Floats, where: str, path: str | None = None) -> TabulatedProfile:
    """Weights at `positions` in pixels, resampled if need be to a whole number of steps in a pixel."""
    steps = math.ceil(1 / np.diff(positions).min() - 1e-6) if len(positions) > 1 else 1
    half = math.floor(np.abs(positions).max() * steps + 1e-6)
    refuse_above(2 * half + 1, MAX_PROFILE_WEIGHTS, "weights", where)
    grid = np.arange(-half, half + 1) / steps
    if len(grid) != len(positions) or not np.allclose(grid, positions, rtol=0, atol=1e-9):
        from scipy.interpolate import CubicSpline

        weights = np.nan_to_num(CubicSpline(positions, weights, extrapolate=False)(grid))
    values = weights.tolist()
    total = sum(values)
    if not 0 < total < math.inf:
        raise InputError(f"{where}: the weights of an instrument profile need a positive sum.")
    return TabulatedProfile(tuple(values if abs(total - 1) < 1e-12 else (v / total for v in values)), steps, path)


def read_profile_table(path: Path) -> ProfileTable:
    headings, rows = _headings_and_rows(path)
    values = np.array(rows)
    width = values.shape[1]
    wavelength_names = _wavelength_names(headings[-1]) if headings else []
    if wavelength_names and width - len(wavelength_names) not in (0, 1):
        raise InputError(f"{path}: lists {len(wavelength_names)} wavelengths above rows of {width} numbers.")
    count = len(wavelength_names) or max(width - 1, 1)
    offsets = values[:, 0] if count < width else None
    if offsets is not None and np.any(np.diff(offsets) <= 0):
        raise InputError(
            f"{path}: its first column does not rise, so it is not the offset. List the profile from blue to red, "
            "with decimal points."
        )
    names = wavelength_names or (headings[-1][-count:] if headings and len(headings[-1]) >= width > 2 else [])
    in_pixels = bool(headings and offsets is not None and re.search("(?i)pix", " ".join(headings[-1][:2])))
    wavelengths_a = np.array([_wavelength(name) for name in wavelength_names]) if wavelength_names else None
    return ProfileTable(path, values[:, -count:], offsets, in_pixels, tuple(names), wavelengths_a)


def _headings_and_rows(path: Path) -> tuple[list[list[str]], list[list[float]]]:
    headings: list[list[str]] = []
    rows: list[list[float]] = []
    for line, text in enumerate(read_lines(path), 1):
        is_comment = text.lstrip().startswith(("#", "!"))
        cells = _cells(re.split("[#!]", text.lstrip(" \t#!"))[0])
        numbers = [value for value in map(number, cells) if value is not None]
        if not cells or (is_comment and rows):
            continue
        is_row = len(numbers) == len(cells) and not is_comment
        # A line that starts with a number is a damaged row, and must not pass for a title.
        if not rows and (_wavelength_names(cells) or is_comment or number(cells[0]) is None):
            if not headings or not _wavelength_names(headings[-1]):
                headings.append(cells)
        elif is_row and len(numbers) == len(rows[0] if rows else numbers):
            rows.append(numbers)
        else:
            expected = f"{len(rows[0])} numbers, as in the rows above" if rows else "a row of numbers"
            raise InputError(f"{path}, line {line}: expected {expected}; found {text.strip()[:60]!r}.")
    if not rows:
        raise InputError(f"{path}: holds no weights. Expected a weight, or an offset and a weight, on every row.")
    return headings, rows


def _cells(text: str) -> list[str]:
    cells = re.findall(r'[^\s;"|]+', text.replace("−", "-"))
    with_points = [cell.replace(",", ".") for cell in cells]
    if len(cells) > 1 and not any(cell.endswith(",") for cell in cells) and None not in map(number, with_points):
        return with_points
    return [part for cell in cells for part in cell.split(",") if part]


def _wavelength(name: str) -> float:
    return number(name.rstrip("AÅ")) or 0.0


def _wavelength_names(cells: list[str]) -> list[str]:
    """The cells of a heading that lists rising wavelengths, after a label for the offsets if it has one."""
    names = cells[1:] if _wavelength(cells[0]) < _SHORTEST_WAVELENGTH_A else cells
    values = [_wavelength(name) for name in names]
    return names if len(values) > 1 and values[0] >= _SHORTEST_WAVELENGTH_A and np.all(np.diff(values) > 0) else []

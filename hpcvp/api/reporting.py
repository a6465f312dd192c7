"""Pictures and pages: of a model before sampling, of a finished run, and of a catalogue."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hpcvp.errors import InputError

if TYPE_CHECKING:
    from hpcvp.absorber.kernel.likelihood import Likelihood
    from hpcvp.api.absorbers import File, Source

PLOT_FORMATS = ("pdf", "png", "svg")


def plot_model(likelihood: "Likelihood", path: str | Path) -> list[Path]:
    """Draw the velocity stack at the model's written values, as PDF, PNG or SVG by the name's ending.

    Returns the files: a stack too large for one figure goes on in NAME_2, NAME_3 and so on.
    """
    from hpcvp.files import write_atomically
    from hpcvp.results.absorber_data import for_plots
    from hpcvp.results.report import style, words
    from hpcvp.results.report.panels import sheets_of
    from hpcvp.results.report.stack import stack_figure

    path = Path(path)
    form = path.suffix.lower().removeprefix(".")
    if form not in PLOT_FORMATS:
        raise InputError(f"{path}: cannot tell what kind of picture to write. End the name in .pdf, .png or .svg.")
    marks, written = [words.SIMULATED] if likelihood.model.simulation else [], []
    with style.styled():
        for index, sheet in enumerate(sheets_of(for_plots(likelihood, likelihood.start))):
            written.append(path.with_stem(words.numbered(path.stem, index)))
            write_atomically(written[-1], style.rendered(stack_figure(sheet), [form], marks)[0])
    return written


def plot(source: "Source", path: str | Path, atom: "File" = None, setup: "File" = None) -> list[Path]:
    """Draw a model's velocity stack before any sampling. Returns the files, as `plot_model` does."""
    from hpcvp.api.absorbers import checked_likelihood
    from hpcvp.api.kinds import is_orbit

    is_orbit(source, plot=path)  # refuses one
    return plot_model(checked_likelihood(source, atom, setup), path)


def report(folder: str | Path, *, corner: Sequence[str] | None = None) -> Path:
    """Write `report.html` for a finished run or a catalogue, and its figures and tables under `report/`.

    `corner` names the quantities of the corner plot. Returns the page's path.
    """
    from hpcvp.catalogue.ledger import is_catalogue
    from hpcvp.results.report.page import write_page

    folder = Path(folder)
    if is_catalogue(folder):
        from hpcvp.catalogue.page import catalogue_page
        from hpcvp.catalogue.table import read_catalogue

        if corner:
            raise InputError(f"{folder}: is a catalogue, which has no corner plot. Name one absorber's folder in it.")
        return write_page(folder, catalogue_page(folder.resolve().name, read_catalogue(folder)))
    from hpcvp.results.folder import load_result
    from hpcvp.results.report.run_page import run_page

    return write_page(folder, run_page(load_result(folder), corner))

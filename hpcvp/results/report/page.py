"""What a page is made of, and how it becomes one HTML file with its figures and tables beside it."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from hpcvp.errors import InputError
from hpcvp.files import refuse_foreign, write_atomically
from hpcvp.results.folder import ASSETS, PAGE, PAGE_MARK, WRITTEN, written_assets
from hpcvp.results.report import style
from hpcvp.results.report.words import MEANINGS

PIXELS_PER_INCH = 130  # on the screen


@dataclass(frozen=True)
class Plot:
    name: str  # of its files, without the ending
    draw: Callable[[], Figure]  # called when its turn comes, so that only one figure is in memory
    caption: str

    @property
    def files(self) -> list[str]:
        return [f"{self.name}.pdf", f"{self.name}.png"]


@dataclass(frozen=True)
class Animation:
    name: str
    write: Callable[[Path], Any]  # writes a GIF
    caption: str

    @property
    def files(self) -> list[str]:
        return [f"{self.name}.gif"]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    numeric: Sequence[int] = ()  # the columns that are set flush right
    flagged: Sequence[bool] = ()  # for each row: it must not be quoted
    folded: str = ""  # if given, the table is hidden behind these words


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Plot | Animation | Table | str]
    downloads: Mapping[str, str] = field(default_factory=dict)  # text, by the name of its file


@dataclass(frozen=True)
class Headline:
    symbol: str
    value: str
    details: Sequence[str]
    is_quotable: bool = True


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str
    is_sound: bool
    reasons: Sequence[str]
    marks: Sequence[str]  # stamped on every figure
    headlines: Sequence[Headline]
    findings: Sequence[str]
    sections: Sequence[Section]
    warnings: Sequence[str] = ()  # on the input


def _data_uri(media: str, content: bytes) -> str:
    return f"data:{media};base64,{base64.b64encode(content).decode()}"


def _save_plot(plot: Plot, assets: Path, marks: Sequence[str]) -> dict[str, Any]:
    with style.styled():
        figure = plot.draw()
        png, pdf = style.rendered(figure, ("png", "pdf"), marks)
    for name, content in zip(plot.files, (pdf, png), strict=True):
        write_atomically(assets / name, content)
    return {"source": _data_uri("image/png", png), "width": round(figure.get_figwidth() * PIXELS_PER_INCH)}


def _save_animation(animation: Animation, assets: Path) -> dict[str, Any]:
    path = assets / animation.files[0]
    with style.styled():
        animation.write(path)
    return {"source": _data_uri("image/gif", path.read_bytes()), "width": None}


def _make_room(folder: Path, names: Sequence[str]) -> None:
    """Remove the last report's files, and claim the names of the next one's. A user's files stay."""
    assets = folder / ASSETS
    earlier = written_assets(folder)
    refuse_foreign(folder / PAGE, PAGE_MARK)
    for name in names:
        if assets / name not in earlier:
            refuse_foreign(assets / name)
    try:
        assets.mkdir(exist_ok=True)
        for path in earlier:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{assets}: cannot write the figures there ({error.strerror}). Move it away, or fix the permissions."
        ) from error
    write_atomically(assets / WRITTEN, "\n".join(names).encode())


def write_page(folder: Path, page: Page) -> Path:
    assets = folder / ASSETS
    drawn = [part for section in page.sections for part in section.parts if isinstance(part, Plot | Animation)]
    downloads = {name: text for section in page.sections for name, text in section.downloads.items()}
    _make_room(folder, [*(name for part in drawn for name in part.files), *downloads])
    pictures = {
        part.name: _save_plot(part, assets, page.marks) if isinstance(part, Plot) else _save_animation(part, assets)
        for part in drawn
    }
    for name, text in downloads.items():
        write_atomically(assets / name, text.encode())
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template, css = ((files(__package__) / name).read_text("utf-8") for name in ("page.html.jinja", "page.css"))
    html = environment.from_string(template).render(
        page=page, pictures=pictures, css=css, assets=ASSETS, meanings=MEANINGS
    )
    write_atomically(folder / PAGE, html.encode())
    return folder / PAGE

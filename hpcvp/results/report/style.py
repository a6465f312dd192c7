"""What all figures share: fonts, colours, the stamp of a run that needs care, and saving."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

# Okabe and Ito's colours, which stay apart in every common kind of colour blindness.
BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
INK, GREY, PALE, SKY_TINT = "#222222", "#8a8a8a", "#e4e4e4", "#c4e4f7"
CYCLE = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, INK, GREY)
WIDTH_IN, STAMP_IN, DPI = 7.1, 0.26, 180  # the width is a journal's two columns
LONGEST_LABEL = 36
_RC: dict[str, Any] = {
    "text.parse_math": False,  # a $ in a user's name is a $
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
} | {
    f"{axis}tick.{key}": value
    for axis in "xy"
    for key, value in {"direction": "in", "labelsize": 7, "major.width": 0.6, "major.size": 3}.items()
}


@contextmanager
def styled() -> Iterator[None]:
    """Build and save figures inside this. A user's own Matplotlib settings neither apply nor change."""
    with matplotlib.style.context(["default", _RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(height_in: float, width_in: float = WIDTH_IN) -> Figure:
    return Figure((width_in, height_in), layout="constrained")


def short(text: str, most: int = LONGEST_LABEL) -> str:
    """On one line, and without its middle if it is long: names often differ only at their ends."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def plain_log_ticks(axis: Axis) -> None:
    """Matplotlib's own labels for a log axis are mathtext, which is turned off."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _stamp(figure: Figure, text: str) -> None:
    width, height = figure.get_size_inches()
    size = min(9, 110 * width / len(text))  # capitals are about 1/110 inch wide for each point of size
    ground = {"facecolor": "#a63f00", "edgecolor": "none", "pad": 2.5}
    y = 1 + STAMP_IN / height / 2
    figure.text(0.5, y, text, ha="center", va="center", size=size, color="white", bbox=ground, in_layout=False)


def rendered(figure: Figure, forms: Sequence[str], marks: Sequence[str] = ()) -> list[bytes]:
    """The figure in each file format. `marks` go in a strip added on top, so that a copied figure keeps them."""
    width, height = figure.get_size_inches()
    if marks:
        _stamp(figure, "  ·  ".join(marks))
    box, files = Bbox.from_bounds(0, 0, width, height + STAMP_IN) if marks else None, []
    if engine := figure.get_layout_engine():  # once, and not again for each format
        engine.execute(figure)
        figure.set_layout_engine(None)
    for legend in figure.legends:  # or it would move up into the strip
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    for form in forms:
        stream = io.BytesIO()
        figure.savefig(stream, format=form, dpi=DPI, bbox_inches=box)
        files.append(stream.getvalue())
    return files

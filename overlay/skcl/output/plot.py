"""One look for every figure, and its PNG and PDF."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from skcl.output.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
INK, GREY, BAND = "#222222", "#777777", "#E6E6E6"
_LONGEST_LABEL = 48
_STYLE: dict[str, Any] = {
    # A class may be called `a_$b$`.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ECECEC",
    "legend.frameon": False,
    "legend.fontsize": 8,
    # Publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Plot:
    """`name` names its files, and `width` is in inches."""

    name: str
    title: str
    caption: str
    width: float
    png: bytes
    pdf: bytes


def plot(name: str, title: str, caption: str, inches: tuple[float, float], draw: Callable[[Figure], None]) -> Plot:
    png, pdf = io.BytesIO(), io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The tables still spell a name that matplotlib's font cannot.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure = Figure(figsize=inches, layout="constrained")
        draw(figure)
        figure.savefig(png, format="png", dpi=160)
        # The layout is settled, and working it out again takes as long as drawing.
        figure.set_layout_engine(None)
        figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
    return Plot(name, title, caption, inches[0], png.getvalue(), pdf.getvalue())


def plot_files(figure: Plot) -> dict[str, bytes]:
    return {f"{figure.name}.png": figure.png, f"{figure.name}.pdf": figure.pdf}


def plot_label(text: str) -> str:
    """A name that leaves room for the plot. Changed variants differ at the end, so the middle goes."""
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"

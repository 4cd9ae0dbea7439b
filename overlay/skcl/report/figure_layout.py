"""The size, panels and legend that the report's figures share."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from skcl.output.plot import plot_label

WIDTH = 7.5
MOST_ROWS = 40
MOST_PANELS = 4
_CHARACTERS_AN_INCH = 11


def panels(figure: Figure, titles: Sequence[str], columns: int = 2) -> list[Axes]:
    """A titled panel for each of `titles`, in rows of `columns`."""
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    found = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for axes, title in zip(found, titles, strict=True):
        # matplotlib's own wrapping reads `a_$b_$` as mathematics, whatever `text.parse_math` says.
        width = int(_CHARACTERS_AN_INCH * figure.get_figwidth() / columns)
        axes.set_title(textwrap.fill(", ".join(map(plot_label, title.split(", "))), width))
    return found


def legend(figure: Figure, entries: Sequence[tuple[str, Artist]] | Mapping[str, Artist]) -> None:
    """Below the panels, in as many columns as the labels leave room for."""
    labels, handles = zip(*(entries.items() if isinstance(entries, Mapping) else entries), strict=True)
    inches = 0.65 + max(map(len, labels)) / 16
    columns = max(1, int(figure.get_figwidth() / inches))
    # Some versions of matplotlib leave out a label that starts with an underscore.
    figure.legend(handles, [f" {label}" for label in labels], loc="outside lower center", ncols=columns)


def mark(colour: str, marker: str = "o", **style: Any) -> Line2D:
    """A legend's sample of a marker. With a `linestyle`, it is that of a line."""
    style.setdefault("linestyle", "")
    return Line2D([], [], color=colour, marker=marker, **style)


def open_mark(colour: str) -> Line2D:
    return mark(colour, markerfacecolor="none", markersize=4.5)


def line_mark(colour: str, linestyle: str = "-", **style: Any) -> Line2D:
    return mark(colour, "", linestyle=linestyle, **style)


def band_mark(colour: str, alpha: float = 1) -> Patch:
    return Patch(facecolor=colour, alpha=alpha, linewidth=0)


def shortened(shown: int, total: int, noun: str) -> str:
    """The sentence that a caption owes when its figure has no room for everything."""
    return f" There is room for {shown} of the {total} {noun}; the tables have all." if shown < total else ""

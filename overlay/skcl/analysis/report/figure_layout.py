"""The size, panels and legend that the report's figures share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skcl.analysis.output.plot import plot_label

WIDTH = 7.5
MOST_ROWS = 40
MOST_PANELS = 4


def panels(figure: Figure, titles: Sequence[str], columns: int = 2) -> list[Axes]:
    """A titled panel for each of `titles`, in rows of `columns`."""
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    found = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for axes, title in zip(found, titles, strict=True):
        axes.set_title(", ".join(map(plot_label, title.split(", "))), wrap=True)
    return found


def shortened(shown: int, total: int, noun: str) -> str:
    """The sentence that a caption owes when its figure has no room for everything."""
    return f" There is room for {shown} of the {total} {noun}; the tables have all." if shown < total else ""

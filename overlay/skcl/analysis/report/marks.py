"""The marks that several figures share."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skcl.analysis.output.plot import GREY, plot_label

WIDTH = 7.5
MOST_ROWS = 40
MOST_PANELS = 4


@dataclass(frozen=True)
class Effect:
    """One row of a forest plot. `seeds` are drawn as open circles."""

    label: str
    mean: float
    bounds: tuple[float, float] | None
    colour: str
    seeds: Sequence[float] = ()
    marker: str = "o"


def forest_height(rows: int) -> float:
    return 1.0 + 0.24 * rows


def draw_forest(axes: Axes, effects: Sequence[Effect], zero: bool = True) -> None:
    for row, effect in enumerate(effects):
        if effect.bounds:
            axes.plot(effect.bounds, [row, row], color=effect.colour, linewidth=1.5)
        draw_seeds(axes, effect.seeds, [row] * len(effect.seeds), effect.colour)
        axes.plot(effect.mean, row, effect.marker, color=effect.colour, markersize=6)
    if zero:
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.set_yticks(range(len(effects)), [effect.label for effect in effects])
    axes.set_ylim(len(effects) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def draw_seeds(axes: Axes, x: Sequence[float], y: Sequence[float], colour: str) -> None:
    if x:
        axes.plot(x, y, "o", color=colour, markerfacecolor="none", markersize=4.5, markeredgewidth=0.8, alpha=0.8)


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

"""Forest plots: one row an effect, with its mean, its interval and its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from skcl.output.plot import GREY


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

"""The picture of an answer: a row for each method, with its interval and its verdict.

The page lays a chart out itself, so that it can be read at any width. `chart_plot` draws it for files.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from skcl.output.plot import BLUE, GREEN, GREY, INK, RED, Plot, plot, plot_label
from skcl.report.figure_layout import WIDTH, legend, line_mark, mark, open_mark
from skcl.report.forest_plot import Effect, draw_forest, forest_height
from skcl.scoring.images import Bounds

# By a row's `kind`, which is a verdict's outcome where it has one.
COLOURS = {"better": GREEN, "worse": RED, "unresolved": BLUE, "none": GREY, "score": BLUE, "reference": INK}


@dataclass(frozen=True)
class ChartRow:
    """`value` places its mark, and `figures` and `remark` stand beside it.

    `bounds` is its 95% interval, and `deciding` the wider one that a verdict needs to keep clear of zero.
    """

    label: str
    value: float
    kind: str
    figures: str
    remark: str = ""
    bounds: Bounds | None = None
    deciding: Bounds | None = None
    seeds: Sequence[float] = ()

    @property
    def colour(self) -> str:
        return COLOURS[self.kind]


@dataclass(frozen=True)
class Chart:
    """`name` names its files, and `axis` says what is measured. A chart of differences has a line at zero."""

    name: str
    title: str
    caption: str
    axis: str
    rows: Sequence[ChartRow]
    is_of_differences: bool = True

    @property
    def limits(self) -> Bounds:
        """An interval from two seeds can be so long that the marks would be lost in it, and then runs off the edge."""
        points = [x for row in self.rows for x in (row.value, *row.seeds)] + [0.0] * self.is_of_differences
        low, high = min(points), max(points)
        reach = 1.5 * (high - low) if self.is_of_differences and high > low else float("inf")
        points += [min(max(x, low - reach), high + reach) for row in self.rows for x in row.bounds or ()]
        margin = 0.08 * (max(points) - min(points)) or 1.0
        return min(points) - margin, max(points) + margin

    @property
    def ticks(self) -> list[tuple[float, str]]:
        low, high = self.limits
        found = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [(x, f"{round(x, 9):zg}".replace("-", "−")) for x in map(float, found) if low <= x <= high]


def chart_plot(chart: Chart) -> Plot:
    rows = chart.rows

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        effects = [Effect(plot_label(row.label), row.value, None, row.colour, row.seeds) for row in rows]
        for height, row in enumerate(rows):
            for bounds, width in ((row.deciding, 0.8), (row.bounds, 3)):
                axes.plot(bounds or [], [height] * len(bounds or []), color=row.colour, linewidth=width, alpha=0.55)
        draw_forest(axes, effects, zero=chart.is_of_differences)
        axes.set(xlim=chart.limits, xlabel=chart.axis if len(chart.axis) < 70 else chart.axis.replace(", ", ",\n", 1))
        beside = axes.secondary_yaxis("right")
        beside.set_ticks(range(len(rows)), [f"{row.figures}  {row.remark}" for row in rows])
        beside.tick_params(length=0)
        beside.spines[:].set_visible(False)
        key = [("mean", mark(INK))] + [("one seed", open_mark(INK))] * any(row.seeds for row in rows)
        key += [("95% interval", line_mark(GREY, linewidth=3))] * any(row.bounds for row in rows)
        key += [("the verdict's interval", line_mark(GREY, linewidth=0.8))] * any(row.deciding for row in rows)
        legend(figure, key)

    return plot(chart.name, chart.title, chart.caption, (WIDTH + 1, forest_height(len(rows)) + 0.2), draw)

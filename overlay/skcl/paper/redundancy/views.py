"""The measured redundancy as tables, notes and a plot."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skcl.errors import listing
from skcl.output.plot import BAND, BLUE, GREY, INK, ORANGE, Plot, plot, plot_label
from skcl.output.table import Kind, Table
from skcl.output.text import counted
from skcl.paper.redundancy.inputs import MistakesAndGraph
from skcl.paper.redundancy.measure import Edge, Overlap, Redundancy

_MOST_POINTS = 20_000


def notes(evidence: MistakesAndGraph, found: Redundancy) -> list[str]:
    told = list(evidence.notes)
    if untested := list(compress(evidence.class_names, evidence.confusion.sum(axis=1) == 0)):
        told.append(f"These classes have no test image, so their own edges do not count: {listing(untested)}.")
    if found.never_confused:
        told.append(
            f"The model makes no mistake on {counted(found.never_confused, 'class', 'classes')}, whose edges all count "
            "as not known. The graph has nothing to mend there."
        )
    if found.tied:
        told.append(
            f"For {counted(found.tied, 'class', 'classes')}, the last of the top-{found.k} confusions ties with the "
            "next, and the name decides. More test images would make the overlap steadier."
        )
    if evidence.class_counts is None:
        told.append("For Many, Medium and Few, add --counts with each class's training images (columns: name, count).")
    return told


def by_group(found: Redundancy) -> dict[str, Overlap]:
    return {"All": found.overall} | {name.title(): part for name, part in found.groups.items() if part}


def overlap_table(found: Redundancy) -> Table:
    columns: dict[str, Kind] = {
        "Group": "text", "Classes": "count", "Edges": "count", "Known": "count", "Overlap": "score",
        "Ceiling": "score", "Errors": "count", "On edges": "score", "Chance": "score", "Correlation": "ratio",
    }  # fmt: skip
    rows = [
        [
            name,
            part.classes,
            part.edges,
            part.known,
            part.percent,
            part.ceiling,
            part.errors,
            part.errors_on_edges,
            found.chance,
            part.correlation,
        ]
        for name, part in by_group(found).items()
    ]
    caption = (
        f"Overlap is the percentage of the graph's top-{found.k} edges that are among their class's top-{found.k} "
        "confusions, and the ceiling the highest that these errors allow. On edges is the percentage of errors that "
        "take a class for a neighbour, and chance that of a random graph. The correlation is "
        "Pearson's r between similarity and confusion over all ordered pairs of classes."
    )
    return Table("overlap", "Redundancy of the graph", caption, columns, rows)


def edge_table(evidence: MistakesAndGraph, edges: Sequence[Edge]) -> Table:
    names = evidence.class_names
    columns: dict[str, Kind] = {
        "Class": "text", "Neighbour": "text", "Similarity": "ratio", "Confused": "count", "Test images": "count",
    }  # fmt: skip
    rows = [[names[edge.source], names[edge.target], edge.similarity, edge.confused, edge.images] for edge in edges]
    caption = "Strongest first. Confused counts the class's test images that were taken for the neighbour."
    return Table("unknown-edges", "Edges that the model does not already know", caption, columns, rows)


def redundancy_plot(evidence: MistakesAndGraph, found: Redundancy) -> Plot:
    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[2, 3])
        _draw_overlap(left, found)
        _draw_pairs(right, evidence, found)
        figure.legend(loc="outside lower center", ncols=3, columnspacing=1.2)

    return plot("redundancy", "Redundancy of the graph", "", (7.5, 3.9), draw)


def _draw_overlap(axes: Axes, found: Redundancy) -> None:
    parts = by_group(found)
    ceilings = [part.ceiling for part in parts.values()]
    axes.bar(list(parts), ceilings, width=0.6, color=BAND, label="ceiling: the most that the errors allow")
    bars = axes.bar(list(parts), [part.percent for part in parts.values()], width=0.6, color=BLUE, label="overlap")
    axes.bar_label(bars, fmt="%.1f", padding=2)
    places, chances = np.arange(len(parts)), [ceiling * found.chance / 100 for ceiling in ceilings]
    axes.hlines(chances, places - 0.4, places + 0.4, INK, "--", linewidth=1, label="a random graph's overlap")
    axes.set(title=f"Top-{found.k} edges that the model knows", ylabel="Overlap (%)")
    axes.set(xlim=(-0.7, len(parts) - 0.3), ylim=(0, 108), yticks=range(0, 101, 20))


def _draw_pairs(axes: Axes, evidence: MistakesAndGraph, found: Redundancy) -> None:
    rows, columns = np.nonzero(evidence.confusion)
    mistakes = np.flatnonzero(rows != columns)
    if len(mistakes) > _MOST_POINTS:
        mistakes = np.random.default_rng(0).choice(mistakes, _MOST_POINTS, replace=False)
        label = "confused pairs (a sample)"
    else:
        label = "confused pairs"
    rows, columns = rows[mistakes], columns[mistakes]
    shares = 100 * evidence.confusion[rows, columns] / evidence.confusion.sum(axis=1)[rows]
    axes.scatter(evidence.similarity[rows, columns], shares, 6, GREY, alpha=0.3, lw=0, label=label, rasterized=True)
    size = 18 if len(found.edges) < 1000 else 5
    for known, colour, label in ((True, BLUE, "edge, known"), (False, ORANGE, "edge, not known")):
        edges = [edge for edge in found.edges if edge.known == known]
        x, y = [edge.similarity for edge in edges], [100 * edge.confused / edge.images for edge in edges]
        axes.scatter(x, y, size, colour, alpha=0.8, lw=0, label=label, rasterized=len(edges) > 1000)
    # Name the edge that the model has most surely found by itself.
    if (surest := max(found.edges, key=lambda edge: edge.confused / edge.images)).known:
        text = " → ".join(plot_label(evidence.class_names[index]) for index in (surest.source, surest.target))
        point = (surest.similarity, 100 * surest.confused / surest.images)
        side = -1 if surest.similarity > np.mean(axes.get_xlim()) else 1
        align = "right" if side < 0 else "left"
        axes.annotate(text, point, (5 * side, 3), textcoords="offset points", ha=align, fontsize=7, in_layout=False)
    r = found.overall.correlation
    axes.set_title("Similarity against confusion" + ("" if r is None else f", r = {r:.3f}"))
    axes.set(xlabel="Similarity in the graph", ylabel="Test images taken for the other class (%)")
    axes.margins(y=0.08)

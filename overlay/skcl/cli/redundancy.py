"""`skcl redundancy`."""

from json import dumps
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import print_table, say
from skcl.errors import UserError
from skcl.output.folder import write_outputs
from skcl.output.plot import plot_files
from skcl.output.table import table_files
from skcl.output.text import printable
from skcl.paper.redundancy import views
from skcl.paper.redundancy.inputs import MistakesAndGraph, from_predictions, from_run
from skcl.paper.redundancy.measure import Overlap, Redundancy, measure
from skcl.paper.redundancy.verdict import verdict
from skcl.scoring.shots import GROUPS, class_groups

JSON_FORMAT = 1
_EDGES_PRINTED = 15


def run(
    folder: Annotated[Path | None, arg(metavar="RUN")] = None,
    /,
    predictions: Annotated[Path | None, arg(metavar="FILE")] = None,
    graph: Annotated[str | None, arg(metavar="FILE")] = None,
    counts: Annotated[Path | None, arg(metavar="FILE")] = None,
    k: Annotated[int | None, arg(metavar="K")] = None,
    out: Annotated[Path | None, arg(metavar="DIR")] = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """How many of a graph's edges does a model already know, as the classes that it confuses most?

    Args:
        folder: A run's folder. One that trained without the graph tells most.
        predictions: Instead of a run, any model's test predictions: a CSV file with the columns label and
            prediction, as class names, and count if a row stands for several images.
        graph: A graph from `skcl graph`, or cifar100 or cifar10. A run's own graph, or the shipped one, if not given.
        counts: With --predictions, a CSV file with the columns name and count, of training images. It gives Many,
            Medium and Few.
        k: Neighbours and confusions for each class. The run's own, or 2, if not given.
        out: A folder for the plot and the full tables.
        json: Print one JSON object.
    """
    if k is not None and k < 1:
        raise UserError(f"--k is the number of neighbours, so 1 or more; got {k}.")
    if folder and not predictions:
        if counts:
            raise UserError("A run records its own class counts. Leave out --counts.")
        evidence = from_run(folder.expanduser(), graph)
    elif predictions and not folder:
        if not graph:
            raise UserError("--predictions needs --graph: a file from `skcl graph`, or cifar100 or cifar10.")
        evidence = from_predictions(predictions.expanduser(), graph, counts and counts.expanduser())
    else:
        raise UserError("Give one of the two: a run's folder, or --predictions FILE with --graph FILE.")

    groups = {} if evidence.class_counts is None else class_groups(evidence.class_counts)
    found = measure(evidence.similarity, evidence.confusion, k or evidence.k, groups)
    if out:
        unknown = views.edge_table(evidence, [edge for edge in found.edges if not edge.known])
        files = plot_files(views.redundancy_plot(evidence, found))
        files |= table_files(views.overlap_table(found)) | table_files(unknown)
        write_outputs(out.expanduser(), "redundancy", files, inputs=filter(None, (predictions, counts)))
    if json:
        say(dumps(_as_json(evidence, found), indent=1))
    else:
        _print(evidence, found)
        say(f"Wrote {out / 'redundancy.png'} and the tables." if out else "Add --out DIR for the plot and every edge.")


def _as_json(evidence: MistakesAndGraph, found: Redundancy) -> dict[str, Any]:
    def figures(part: Overlap) -> dict[str, Any]:
        return {
            "overlap": part.percent,
            **{key: getattr(part, key) for key in ("classes", "edges", "known", "correlation", "errors")},
            "ceiling": part.ceiling,
            "ceiling_chance": part.ceiling * found.chance / 100,
            "errors_on_edges": part.errors_on_edges,
            "errors_on_edges_chance": found.chance,
        }

    names = evidence.class_names
    return {
        "format": JSON_FORMAT,
        **figures(found.overall),
        "chance": found.chance,
        "k": found.k,
        "groups": {name: figures(part) if (part := found.groups.get(name)) else None for name in GROUPS},
        "verdict": verdict(found),
        "caveats": views.notes(evidence, found),
        "unknown_edges": [
            {
                "class": names[edge.source],
                "neighbour": names[edge.target],
                "similarity": round(edge.similarity, 6),
                "confused": edge.confused,
                "images": edge.images,
            }
            for edge in found.edges
            if not edge.known
        ],
    }


def _print(evidence: MistakesAndGraph, found: Redundancy) -> None:
    say(verdict(found) + "\n")
    table = views.overlap_table(found)
    print_table(list(table.columns), table.shown())
    if unknown := [edge for edge in found.edges if not edge.known]:
        table = views.edge_table(evidence, unknown[:_EDGES_PRINTED])
        say(f"\n{table.title}: the strongest {len(table.rows)} of {len(unknown):,}")
        print_table(list(table.columns), table.shown(), text_columns=2)
    say()
    for note in views.notes(evidence, found):
        say(printable(f"Note: {note}"))

"""A model's mistakes and a graph over the same classes, from a run or from any model's predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skcl.comparison.caveats import data_notes
from skcl.errors import UserError, listing
from skcl.graph.confusion import confusion_matrix
from skcl.graph.language import Graph
from skcl.graph.neighbours import NEIGHBOURS
from skcl.graph.storage import find_graph, load_graph, shipped_graph, shipped_graphs
from skcl.names import match_names, name_key
from skcl.output.text import printable
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder, find_one_run
from skcl.scoring.scores import Scores
from skcl.tables import column_key, read_headings, read_named_rows, read_rows, whole_number

_MOST_IMAGES = 2**31 - 1


@dataclass(frozen=True, eq=False)
class MistakesAndGraph:
    """`similarity` and `confusion` are [C, C], and `class_counts` is [C], of training images.

    The classes are in the order of their names, so that no file's order decides a tie. `k` is the usual one.
    """

    class_names: Sequence[str]
    similarity: np.ndarray
    confusion: np.ndarray
    class_counts: np.ndarray | None
    k: int
    notes: Sequence[str]


def from_run(path: Path, graph: str | None) -> MistakesAndGraph:
    """The graph is `graph`, else the run's own, else the one that ships for its classes."""
    if path.is_file():
        raise UserError(f"{path} is a file, and RUN is a run's folder. For a CSV file, use --predictions {path}.")
    folder = find_one_run(path)
    config = folder.config()
    stored = folder.scores("test")
    language = find_graph(graph) if graph else graph_of(folder, config)
    notes = []
    epoch = folder.scored_epoch()
    if (len(folder.metrics()) if config.keeps == "validation" else epoch) < config.rows:
        notes.append(f"The run is unfinished: these predictions are from epoch {epoch} of {config.rows}.")
    if config.graph:
        notes.append(f"{config.name} trained with a graph. Use a baseline's run to see what a model finds by itself.")
    return run_evidence(config, stored, language, notes + data_notes([config]))


def graph_of(folder: RunFolder, config: RunConfig) -> Graph:
    """The run's own graph, else the one that ships for its classes."""
    if folder.graph_file.exists():
        return load_graph(folder.graph_file)
    if config.graph and config.graph.source != "shipped":
        raise UserError(f"{folder.graph_file} is missing. Add --graph with the run's graph, {config.graph.source}.")
    if config.data.family in shipped_graphs():
        return shipped_graph(str(config.data.family))
    raise UserError(
        f"{folder.path} was trained without a graph, and none ships for the classes of {config.data.name}. "
        "Build one with `skcl graph descriptions.csv --out graph.json`, and add --graph graph.json."
    )


def run_evidence(config: RunConfig, stored: Scores, graph: Graph, notes: Sequence[str] = ()) -> MistakesAndGraph:
    data = config.data
    order = np.argsort([name_key(name) for name in data.class_names])
    rank, names = np.argsort(order), [data.class_names[index] for index in order]
    confusion = confusion_matrix(rank[stored.labels], rank[stored.predictions], len(names))
    counts = np.array(data.class_counts)[order]
    return MistakesAndGraph(
        names, _similarity(graph, names), confusion, counts, config.values.get("neighbours") or NEIGHBOURS, notes
    )


def from_predictions(path: Path, graph: str, counts: Path | None) -> MistakesAndGraph:
    """`path` has the columns `label` and `prediction`, and `counts` has `name` and `count`. Classes go by name."""
    language = find_graph(graph)
    pairs, notes = _read_pairs(path)
    spellings = list(dict.fromkeys(text for pair in pairs for text in pair))
    classes = match_names(spellings, language.class_names)
    if strangers := [spelling for spelling in spellings if spelling not in classes]:
        remedy = "Describe them under the same names, and run `skcl graph` again."
        if all(spelling.replace(".", "").isdecimal() for spelling in strangers):
            remedy = f"Classes meet by name, never by position: write names, such as '{language.class_names[0]}'."
        raise UserError(f"{path} has classes that the graph lacks: {listing(map(printable, strangers))}. {remedy}")
    names = sorted(set(classes.values()), key=lambda name: (name_key(name), name))
    if len(names) < 2:
        raise UserError(f"{path} names {len(names)} classes. It needs a row for each test image, of two or more.")
    position = {name: index for index, name in enumerate(names)}
    if unused := [name for name in language.class_names if name not in position]:
        notes.append(f"These classes of the graph occur in no row, and are left out: {listing(unused)}.")
    rows, columns = np.array([(position[classes[label]], position[classes[other]]) for label, other in pairs]).T
    confusion = np.zeros((len(names), len(names)), np.int32)
    np.add.at(confusion, (rows, columns), np.fromiter(pairs.values(), np.int32))
    class_counts = _read_counts(counts, names, language.class_names) if counts else None
    return MistakesAndGraph(names, _similarity(language, names), confusion, class_counts, NEIGHBOURS, notes)


def _read_pairs(path: Path) -> tuple[Counter[tuple[str, str]], list[str]]:
    """The number of images for each label and prediction, and a note on any columns that are passed over."""
    known = ("label", "prediction", "count")
    headings = read_headings(path, lambda cell: column_key(cell) in known)
    has_count = "count" in map(column_key, headings)
    pairs: Counter[tuple[str, str]] = Counter()
    for line, cells in read_rows(path, known if has_count else known[:2]):
        if empty := [column for column, text in cells.items() if not text]:
            raise UserError(f"{path}, line {line}: the {empty[0]} is empty. Fill it in, or remove the row.")
        count = whole_number(cells["count"], "count", f"{path}, line {line}") if has_count else 1
        pairs[cells["label"], cells["prediction"]] += count
    if pairs and not 0 < (total := pairs.total()) <= _MOST_IMAGES:
        raise UserError(f"The counts in {path} sum to {total:,}. They must be test images, from 1 to {_MOST_IMAGES:,}.")
    notes = []
    if others := [heading for heading in headings if heading and column_key(heading) not in known]:
        hint = "" if has_count else " Each row is one image, unless a column named count says how many."
        notes.append(f"These columns of {path.name} are passed over: {listing(others)}.{hint}")
    return pairs, notes


def _similarity(graph: Graph, names: Sequence[str]) -> np.ndarray:
    return graph.aligned(names).similarity[: len(names), : len(names)]


def _read_counts(path: Path, names: Sequence[str], graph_names: Sequence[str]) -> np.ndarray:
    rows = list(read_named_rows(path, ("count",)))
    classes = match_names([cells["name"] for _, cells in rows], graph_names)
    counts: dict[str, int] = {}
    for line, cells in rows:
        if (name := classes.get(cells["name"], cells["name"])) in counts:
            raise UserError(f"{path}, line {line}: '{cells['name']}' has a count already. Keep one row for each class.")
        counts[name] = whole_number(cells["count"], "count", f"{path}, line {line}")
    if missing := [name for name in names if name not in counts]:
        raise UserError(f"{path} has no count for: {listing(missing)}. Give each class's number of training images.")
    return np.array([counts[name] for name in names])

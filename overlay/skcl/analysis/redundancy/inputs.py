"""A model's mistakes and a graph over the same classes, from a run or from any model's predictions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skcl.analysis.comparison import FOLDER_CAVEAT
from skcl.analysis.output.text import printable
from skcl.analysis.run_folders import checked_predictions
from skcl.errors import UserError, listing
from skcl.graph.confusion import confusion_matrix
from skcl.graph.language import Graph
from skcl.graph.storage import find_graph, load_graph, shipped_graph, shipped_graphs
from skcl.names import name_key
from skcl.runs.folder import find_one_run
from skcl.settings import Settings
from skcl.tables import read_rows, whole_number


@dataclass(frozen=True, eq=False)
class Evidence:
    """`similarity` and `confusion` are [C, C], and `class_counts` is [C], of training images.

    The classes are in the order of their names, so that no file's order decides a tie. `k` is the usual one.
    """

    class_names: Sequence[str]
    similarity: np.ndarray
    confusion: np.ndarray
    class_counts: np.ndarray | None
    k: int
    notes: Sequence[str]


def from_run(path: Path, graph: str | None) -> Evidence:
    """The graph is `graph`, else the run's own, else the one that ships for its classes."""
    if path.is_file():
        raise UserError(f"{path} is a file, and RUN is a run's folder. For a CSV file, use --predictions {path}.")
    folder = find_one_run(path)
    config = folder.config()
    data = config.data
    stored = checked_predictions(folder, len(data.class_names))
    if graph:
        language = find_graph(graph)
    elif folder.graph_file.exists():
        language = load_graph(folder.graph_file)
    elif config.graph and config.graph.source != "shipped":
        raise UserError(f"{folder.graph_file} is missing. Add --graph with the run's graph, {config.graph.source}.")
    elif data.family in shipped_graphs():
        language = shipped_graph(str(data.family))
    else:
        raise UserError(
            f"{folder.path} was trained without a graph, and none ships for the classes of {data.name}. "
            "Build one with `skcl graph descriptions.csv --out graph.json`, and add --graph graph.json."
        )
    notes = []
    if stored.epoch < config.epochs:
        notes.append(f"The run is unfinished: these predictions are from epoch {stored.epoch} of {config.epochs}.")
    if config.settings.needs_graph:
        notes.append(f"{config.name} trained with a graph. Use a baseline's run to see what a model finds by itself.")
    if data.is_benchmark_lookalike:
        notes.append(FOLDER_CAVEAT)
    order = np.argsort([name_key(name) for name in data.class_names])
    rank, names = np.argsort(order), [data.class_names[index] for index in order]
    confusion = confusion_matrix(rank[stored.labels], rank[stored.predictions], len(names))
    counts = np.array(data.class_counts)[order]
    return Evidence(names, _similarity(language, names), confusion, counts, config.settings.neighbours, notes)


def from_predictions(path: Path, graph: str, counts: Path | None) -> Evidence:
    """`path` has the columns `label` and `prediction`, and `counts` has `name` and `count`. Classes go by name."""
    language = find_graph(graph)
    pairs: Counter[tuple[str, str]] = Counter()
    for line, cells in read_rows(path, ("label", "prediction")):
        if empty := [column for column, text in cells.items() if not text]:
            raise UserError(f"{path}, line {line}: the {empty[0]} is empty. Give a class name, or remove the row.")
        pairs[cells["label"], cells["prediction"]] += 1
    keys = {spelling: name_key(spelling) for spelling in dict.fromkeys(text for pair in pairs for text in pair)}
    in_graph = {name_key(name): name for name in language.class_names}
    if strangers := [spelling for spelling, key in keys.items() if key not in in_graph]:
        remedy = "Describe them under the same names, and run `skcl graph` again."
        if all(spelling.replace(".", "").isdecimal() for spelling in strangers):
            remedy = f"Classes meet by name, never by position: write names, such as '{language.class_names[0]}'."
        raise UserError(f"{path} has classes that the graph lacks: {listing(map(printable, strangers))}. {remedy}")
    position = {key: index for index, key in enumerate(sorted(set(keys.values())))}
    if len(position) < 2:
        raise UserError(f"{path} names {len(position)} classes. It needs a row for each test image, of two or more.")
    names = [in_graph[key] for key in position]
    indices = np.array([(position[keys[label]], position[keys[prediction]]) for label, prediction in pairs])
    labels, predictions = np.repeat(indices, list(pairs.values()), axis=0).T
    notes = []
    if unused := [name for key, name in in_graph.items() if key not in position]:
        notes.append(f"These classes of the graph occur in no row, and are left out: {listing(unused)}.")
    class_counts = _read_counts(counts, dict(zip(position, names, strict=True))) if counts else None
    confusion = confusion_matrix(labels, predictions, len(names))
    return Evidence(names, _similarity(language, names), confusion, class_counts, Settings.neighbours, notes)


def _similarity(graph: Graph, names: Sequence[str]) -> np.ndarray:
    return graph.aligned(names).similarity[: len(names), : len(names)]


def _read_counts(path: Path, names: Mapping[str, str]) -> np.ndarray:
    counts: dict[str, int] = {}
    for line, cells in read_rows(path, ("name", "count")):
        if (key := name_key(cells["name"])) in counts:
            raise UserError(f"{path}, line {line}: '{cells['name']}' has a count already. Keep one row for each class.")
        counts[key] = whole_number(cells["count"], "count", f"{path}, line {line}")
    if missing := [name for key, name in names.items() if key not in counts]:
        raise UserError(f"{path} has no count for: {listing(missing)}. Give each class's number of training images.")
    return np.array([counts[key] for key in names])

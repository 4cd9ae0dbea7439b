"""The graph file, and the graphs that ship with the package."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import cast

import numpy as np

from skcl.errors import UserError, listing
from skcl.files import write_atomically
from skcl.graph.descriptions import Descriptions, Node, check_size
from skcl.graph.language import Graph
from skcl.names import doubled

GRAPH_FORMAT = 1
SHIPPED = Path(__file__).parent / "shipped"


def shipped_graphs() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.json"))


def shipped_graph(name: str) -> Graph:
    return load_graph(SHIPPED / f"{name}.json")


def find_graph(name_or_path: str | Path) -> Graph:
    """A graph file, or a shipped graph by name."""
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return load_graph(path)
    if str(name_or_path) in shipped_graphs():
        return shipped_graph(str(name_or_path))
    raise UserError(
        f"No graph file {path}. Build one with `skcl graph`, or name a shipped one: {listing(shipped_graphs())}."
    )


def save_graph(graph: Graph, path: Path) -> None:
    """JSON with one node a line, so that a changed description is a one-line diff."""
    lines = [
        json.dumps(asdict(node) | {"embedding": embedding}, ensure_ascii=False, separators=(",", ":"))
        for node, embedding in zip(graph.descriptions.nodes, graph.embeddings, strict=True)
    ]
    count = len(graph.class_names)
    head = json.dumps({"format": GRAPH_FORMAT, "encoder": graph.encoder, "credit": graph.credit})
    classes, superclasses = ",\n".join(lines[:count]), ",\n".join(lines[count:])
    text = f'{head[:-1]},\n"classes": [\n{classes}\n],\n"superclasses": [\n{superclasses}\n]}}\n'
    write_atomically(path, text.encode())


def load_graph(path: Path) -> Graph:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > GRAPH_FORMAT:
            raise UserError(f"{path} is in graph format {stored['format']}, from a newer skcl. Upgrade skcl.")
        classes, superclasses = (
            tuple(Node(row["name"], row["description"], row.get("superclass")) for row in stored[level])
            for level in ("classes", "superclasses")
        )
        check_size(path, len(classes), len(superclasses))
        embeddings = tuple(row["embedding"] for row in stored["classes"] + stored["superclasses"])
        graph = Graph(Descriptions(classes, superclasses), embeddings, stored["encoder"], stored["credit"])
        _check(graph)
    except OSError as error:
        raise UserError(f"Cannot read the graph {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not a graph file, or is damaged ({type(error).__name__}: {error}). "
            "Build one with `skcl graph descriptions.csv --out graph.json`."
        ) from error
    return graph


def _check(graph: Graph) -> None:
    if len(graph.class_names) < 2:
        raise ValueError("fewer than two classes")
    if twice := doubled(graph.class_names):
        raise ValueError(f"doubled classes {listing(twice)}")
    if {node.superclass or "" for node in graph.descriptions.classes} != (set(graph.superclass_names) or {""}):
        raise ValueError("the classes do not name the listed superclasses")
    if isinstance(graph.embeddings[0], dict):
        # A description may hold no word that TF-IDF counts, but not all of them.
        values = [[value for words in graph.embeddings for value in cast(dict[str, float], words).values()]]
    else:
        values = cast(list[list[float]], graph.embeddings)
    vectors = np.array(values, dtype=np.float64)
    if vectors.ndim != 2 or not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
        raise ValueError("an embedding is zero or not a number")

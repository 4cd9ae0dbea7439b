"""A first look at a graph, before any model: do its links make sense, and is any class left alone?"""

from dataclasses import dataclass

import numpy as np

from skcl.graph.language import Graph
from skcl.graph.neighbours import top_neighbours

# The paper's test of a graph: few classes should lack a neighbour above this.
WEAK_LINK = 0.4


@dataclass(frozen=True)
class Link:
    name: str
    neighbour: str
    similarity: float


def strongest_links(graph: Graph, count: int) -> list[Link]:
    """The `count` most similar pairs of classes, each pair once."""
    names, similarity = _between_classes(graph)
    # A pair among the strongest overall is among the strongest of both its classes.
    nearest = top_neighbours(similarity, count).tolist()
    pairs = {(min(i, j), max(i, j)) for i, row in enumerate(nearest) for j in row}
    ranked = sorted(pairs, key=lambda pair: (-similarity[pair], pair))
    return [Link(names[i], names[j], float(similarity[i, j])) for i, j in ranked[:count]]


def lonely_classes(graph: Graph) -> list[Link]:
    """Each class with no other class above `WEAK_LINK`, and its nearest. The loneliest comes first."""
    names, similarity = _between_classes(graph)
    nearest = top_neighbours(similarity, 1)[:, 0].tolist()
    lonely = [(i, j) for i, j in enumerate(nearest) if similarity[i, j] <= np.float32(WEAK_LINK)]
    return sorted((Link(names[i], names[j], float(similarity[i, j])) for i, j in lonely), key=lambda x: x.similarity)


def _between_classes(graph: Graph) -> tuple[tuple[str, ...], np.ndarray]:
    names = graph.class_names
    return names, graph.similarity[: len(names), : len(names)]

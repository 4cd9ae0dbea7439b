"""A graph's edges against a model's confusions: pure functions on arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skcl.graph.confusion import confusion_edges
from skcl.graph.neighbours import top_neighbours

# Whole matrices of float64 would take gigabytes at iNaturalist's 8,142 classes.
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Overlap:
    """Over the edges that start at some classes. `correlation` is None where either side does not vary."""

    classes: int
    edges: int
    known: int
    correlation: float | None

    @property
    def percent(self) -> float:
        return 100 * self.known / self.edges


@dataclass(frozen=True)
class Edge:
    """`confused` of the `images` test images of class `source` were taken for its neighbour `target`."""

    source: int
    target: int
    similarity: float
    confused: int
    images: int
    known: bool


@dataclass(frozen=True)
class Redundancy:
    """`chance` is in percent, and `edges` come strongest first.

    `never_confused` counts the classes without a mistake, and `tied` those whose k-th confusion ties with the next.
    """

    k: int
    chance: float
    overall: Overlap
    groups: dict[str, Overlap | None]
    edges: list[Edge]
    never_confused: int
    tied: int


def measure(similarity: np.ndarray, confusion: np.ndarray, k: int, groups: Mapping[str, np.ndarray]) -> Redundancy:
    """`similarity` and `confusion` are [C, C]; each of `groups` is a mask [C].

    A class without test images can be a neighbour, but its own edges cannot be judged and do not count.
    """
    classes = len(similarity)
    images = confusion.sum(axis=1)
    neighbours = top_neighbours(similarity, k)
    confused_most = confusion_edges(confusion, k)
    known = np.take_along_axis(confused_most, neighbours, axis=1)
    sums = _pair_sums(similarity, confusion, images)

    def overlap(members: np.ndarray) -> Overlap | None:
        rows = np.flatnonzero(members & (images > 0))
        if not len(rows):
            return None
        correlation = _pearson(sums[rows].sum(axis=0) / (len(rows) * (classes - 1)))
        return Overlap(len(rows), known[rows].size, int(known[rows].sum()), correlation)

    edges = [
        Edge(i, j, float(similarity[i, j]), int(confusion[i, j]), int(images[i]), bool(confused_most[i, j]))
        for i in np.flatnonzero(images).tolist()
        for j in neighbours[i].tolist()
    ]
    overall = overlap(np.ones(classes, bool))
    assert overall is not None
    ranked = np.take_along_axis(confusion, top_neighbours(confusion, k + 1), axis=1)
    return Redundancy(
        k=neighbours.shape[1],
        chance=100 * neighbours.shape[1] / (classes - 1),
        overall=overall,
        groups={name: overlap(members) for name, members in groups.items()},
        edges=sorted(edges, key=lambda edge: -edge.similarity),
        never_confused=int(((images > 0) & (ranked[:, 0] == 0)).sum()),
        tied=int(((ranked[:, k] > 0) & (ranked[:, k] == ranked[:, k - 1])).sum()) if k < classes - 1 else 0,
    )


def _pair_sums(similarity: np.ndarray, confusion: np.ndarray, images: np.ndarray) -> np.ndarray:
    """[C, 5]: for each class, the sums of x, y, x², y² and xy over the others.

    x is the similarity, and y the share of the class's test images that were taken for the other.
    """
    sums = np.empty((len(similarity), 5))
    for start in range(0, len(similarity), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        x = similarity[rows].astype(np.float64)
        y = confusion[rows] / np.maximum(images[rows, None], 1)
        own = np.arange(len(x))
        x[own, start + own] = y[own, start + own] = 0
        products = [np.einsum("ij,ij->i", u, v) for u, v in ((x, x), (y, y), (x, y))]
        sums[rows] = np.stack([x.sum(axis=1), y.sum(axis=1), *products], axis=1)
    return sums


def _pearson(means: np.ndarray) -> float | None:
    x, y, xx, yy, xy = means
    variance_x, variance_y = xx - x * x, yy - y * y
    # Relative, because what the subtraction leaves of a constant is rounding.
    if variance_x <= 1e-10 * xx or variance_y <= 1e-10 * yy:
        return None
    return float(np.clip((xy - x * y) / np.sqrt(variance_x * variance_y), -1, 1))

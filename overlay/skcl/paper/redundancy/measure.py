"""A graph's edges against a model's confusions: pure functions on arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from skcl.graph.confusion import confusion_edges
from skcl.graph.neighbours import top_neighbours
from skcl.scoring.images import two_way_estimate
from skcl.scoring.seeds import Estimate

# Whole matrices of float64 would take gigabytes at iNaturalist's 8,142 classes.
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Overlap:
    """Over the edges that start at some classes. `correlation` is None where either side does not vary.

    `knowable` counts the edges that any graph could have known: at most k a class, and no more than the classes that
    it was ever taken for. `on_edges` of the `errors` take a class for one of its neighbours.
    """

    classes: int
    edges: int
    known: int
    correlation: float | None
    knowable: int
    errors: int
    on_edges: int

    @property
    def percent(self) -> float:
        return 100 * self.known / self.edges

    @property
    def ceiling(self) -> float:
        """The highest overlap that these errors allow, in percent."""
        return 100 * self.knowable / self.edges

    @property
    def errors_on_edges(self) -> float | None:
        """In percent. None without an error."""
        return 100 * self.on_edges / self.errors if self.errors else None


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
    """`chance` is k/(C-1) in percent: the share of errors that random edges would hold. `edges` come strongest first.

    `never_confused` counts the classes without a mistake, and `tied` those whose k-th confusion ties with the next.
    """

    k: int
    chance: float
    overall: Overlap
    groups: dict[str, Overlap | None]
    edges: list[Edge]
    never_confused: int
    tied: int

    @property
    def ceiling_chance(self) -> float:
        """The overlap that a random graph would get with these errors, in percent."""
        return self.overall.ceiling * self.chance / 100

    @property
    def p(self) -> float:
        """How often a random graph would be known this well. The binomial tail errs on the large side."""
        return float(special.bdtrc(self.overall.known - 1, self.overall.knowable, self.chance / 100))


def measure(similarity: np.ndarray, confusion: np.ndarray, k: int, groups: Mapping[str, np.ndarray]) -> Redundancy:
    """`similarity` and `confusion` are [C, C]; each of `groups` is a mask [C].

    A class without test images can be a neighbour, but its own edges cannot be judged and do not count.
    """
    classes = len(similarity)
    images = confusion.sum(axis=1)
    neighbours = top_neighbours(similarity, k)
    confused_most = confusion_edges(confusion, k)
    knowable = confused_most.sum(axis=1)
    known = np.take_along_axis(confused_most, neighbours, axis=1)
    sums = _pair_sums(similarity, confusion, images)
    errors, on_edges = images - confusion.diagonal(), np.take_along_axis(confusion, neighbours, axis=1)

    def overlap(members: np.ndarray) -> Overlap | None:
        rows = np.flatnonzero(members & (images > 0))
        if not len(rows):
            return None
        correlation = _pearson(sums[rows].sum(axis=0) / (len(rows) * (classes - 1)))
        counts = (int(array[rows].sum()) for array in (knowable, errors, on_edges))
        return Overlap(len(rows), known[rows].size, int(known[rows].sum()), correlation, *counts)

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


def errors_on_edges(similarity: np.ndarray, k: int, labels: np.ndarray, predictions: np.ndarray) -> Estimate | None:
    """The percentage of several seeds' errors that fall on an edge, with its interval over seeds and test images.

    `labels` is [N] and `predictions` [S, N]. None without an error. Set the interval against `Redundancy.chance`.
    """
    wrong = predictions != labels
    if not wrong.any():
        return None
    on_edge = (predictions[:, :, None] == top_neighbours(similarity, k)[labels]).any(axis=2)
    share = on_edge.sum() / wrong.sum()
    # A ratio of two means, made a mean by its first-order expansion.
    found = two_way_estimate(100 * (share + (on_edge - share * wrong) / wrong.mean()), labels)
    return as_share(replace(found, mean=float(100 * share)))


def as_share(found: Estimate) -> Estimate:
    """A percentage, whose interval stays within 0 to 100. A test against zero means nothing for it."""
    return replace(found, ci95=found.ci95 and (max(0.0, found.ci95[0]), min(100.0, found.ci95[1])), p=None)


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

"""Section 4.4's interventions: which of the graph's edges the `edges_*` variants keep."""

import numpy as np

from skcl.graph.confusion import confusion_edges
from skcl.graph.neighbours import top_edges
from skcl.methods.base import Task
from skcl.streams import Stream, stream


def kept_edges(task: Task) -> np.ndarray | None:
    """bool [C, C], or None to keep them all."""
    if task.confusions is None or task.graph is None:
        return None
    classes, k = len(task.class_names), task.options.neighbours
    edges, known = top_edges(task.graph.similarity[:classes, :classes], k), confusion_edges(task.confusions, k)
    if task.options.edges == "redundant":
        return edges & known
    surprising = edges & ~known
    if task.options.edges == "surprising":
        return surprising
    kept = np.zeros_like(edges)
    kept.flat[stream(task.seed, 0, Stream.EDGES).choice(np.flatnonzero(edges), surprising.sum(), replace=False)] = True
    return kept

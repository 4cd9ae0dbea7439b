"""The edges that a model's own mistakes give."""

import numpy as np

from skcl.graph.neighbours import top_edges


def confusion_matrix(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """int32 [C, C]: how often an image of the row's class was taken for the column's."""
    counts = np.zeros((classes, classes), np.int32)
    np.add.at(counts, (labels, predictions), 1)
    return counts


def confusion_edges(confusion: np.ndarray, k: int) -> np.ndarray:
    """bool [C, C]: each class's k most confused classes. A pair that was never confused is no edge."""
    return top_edges(confusion, k) & (confusion > 0)

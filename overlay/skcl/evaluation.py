"""Scores from predictions. Accuracies are in percent; a group without test images is None, never 0."""

import numpy as np

from skcl.data.longtail import class_groups


def class_accuracies(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """float [C], NaN for a class without test images."""
    totals = np.bincount(labels, minlength=classes)
    correct = np.bincount(labels[labels == predictions], minlength=classes)
    return np.divide(100 * correct, totals, out=np.full(classes, np.nan), where=totals > 0)


def balanced_accuracy(labels: np.ndarray, predictions: np.ndarray, classes: int) -> float:
    """The mean over the classes that have images."""
    return float(np.nanmean(class_accuracies(labels, predictions, classes)))


def score(
    labels: np.ndarray, predictions: np.ndarray, in_half_b: np.ndarray, class_counts: np.ndarray
) -> dict[str, float | None]:
    """Top-1 over the images and over each half; the mean over classes, and over each group of them.

    `labels`, `predictions` and `in_half_b` are [N], over the test set. `class_counts` is [C], of training images.
    """
    hits = 100.0 * (labels == predictions)
    by_class = class_accuracies(labels, predictions, len(class_counts))
    tested = ~np.isnan(by_class)
    parts = {
        "top1": hits,
        "balanced": by_class[tested],
        "half_a": hits[~in_half_b],
        "half_b": hits[in_half_b],
        **{group: by_class[tested & members] for group, members in class_groups(class_counts).items()},
    }
    return {name: float(values.mean()) if len(values) else None for name, values in parts.items()}

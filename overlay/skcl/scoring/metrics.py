"""Scores from predictions, in percent. A new metric is a function here and a row of `METRICS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skcl.scoring.scores import Scores
from skcl.scoring.shots import class_groups


@dataclass(frozen=True, eq=False)
class Scored:
    """`labels`, `predictions` and `in_half_b` are [N], over the test set. `class_counts` is [C], of training images."""

    labels: np.ndarray
    predictions: np.ndarray
    in_half_b: np.ndarray
    class_counts: np.ndarray

    @cached_property
    def hits(self) -> np.ndarray:
        return 100.0 * (self.labels == self.predictions)

    def by_class(self, group: str | None = None) -> np.ndarray:
        """The accuracies of the classes that have test images, or of those among them in a shot group."""
        accuracies = class_accuracies(self.labels, self.predictions, len(self.class_counts))
        chosen = accuracies[class_groups(self.class_counts)[group]] if group else accuracies
        return chosen[~np.isnan(chosen)]


@dataclass(frozen=True)
class Metric:
    """It is the mean of what `values` gives. `label` is its name in a sentence."""

    label: str
    values: Callable[[Scored], np.ndarray]


# Each is logged with every epoch, and `--metric` takes its mean over the last ten.
METRICS = {
    "top1": Metric("top-1", lambda test: test.hits),
    "balanced": Metric("balanced accuracy", lambda test: test.by_class()),
    "half_a": Metric("half A", lambda test: test.hits[~test.in_half_b]),
    "half_b": Metric("half B", lambda test: test.hits[test.in_half_b]),
    "many": Metric("Many", lambda test: test.by_class("many")),
    "medium": Metric("Medium", lambda test: test.by_class("medium")),
    "few": Metric("Few", lambda test: test.by_class("few")),
}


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
    """Every metric. One that covers no test image is None, never 0."""
    test = Scored(labels, predictions, in_half_b, class_counts)
    found = {name: metric.values(test) for name, metric in METRICS.items()}
    return {name: float(values.mean()) if len(values) else None for name, values in found.items()}


def epoch_metrics(test: Scores, validation: Scores | None) -> dict[str, float | None]:
    """What a run logs of an epoch. `validation` is the balanced accuracy by which the epoch is chosen."""
    assert test.in_half_b is not None and test.class_counts is not None
    row = score(test.labels, test.predictions, test.in_half_b, test.class_counts)
    if validation is not None:
        row["validation"] = balanced_accuracy(validation.labels, validation.predictions, len(test.class_counts))
    return row

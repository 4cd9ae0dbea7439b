"""Every metric, defined once. A new one is a function here and a row of `METRICS`.

A metric is written as a weighted mean over the images. That one form gives its value, its interval over images, and
the interval of a difference between two models.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from skcl.scoring.scores import Scores
from skcl.scoring.shots import class_groups

CALIBRATION_BINS = 15


@dataclass(frozen=True, eq=False)
class Terms:
    """The metric is the sum of `weights` × `values`, both [N]. The weights sum to 1.

    Where the metric is no plain mean, `values` is its first-order expansion. `bias` widens its intervals, by what a
    test set of this size gets wrong in ways that the spread of `values` does not show.
    """

    values: np.ndarray
    weights: np.ndarray
    bias: float = 0.0

    @property
    def value(self) -> float:
        # Rounded, so that 30 right of 30 is exactly 100.
        return round(float((self.weights * self.values).sum()), 12)


@dataclass(frozen=True)
class Metric:
    """`label` is its name in a sentence. `terms` gives None where the scores lack what it needs.

    `half` names the half of the test set that it covers, if not the whole.
    """

    label: str
    terms: Callable[[Scores], Terms | None]
    unit: Literal["percent", "nats", ""] = "percent"
    higher_is_better: bool = True
    half: Literal["A", "B", ""] = ""

    @property
    def is_accuracy(self) -> bool:
        return self.unit == "percent" and self.higher_is_better

    def value(self, scores: Scores) -> float | None:
        """None, and never 0, where it covers no image or is not finite."""
        terms = self.terms(scores)
        return terms.value if terms and math.isfinite(terms.value) else None


def _mean(values: np.ndarray, weights: np.ndarray | None = None, bias: float = 0.0) -> Terms | None:
    weights = np.ones(len(values)) if weights is None else weights
    return Terms(values, weights / weights.sum(), bias) if weights.any() else None


def _hits(scores: Scores) -> np.ndarray:
    return 100.0 * (scores.labels == scores.predictions)


def _class_weights(labels: np.ndarray) -> np.ndarray:
    return 1 / np.bincount(labels)[labels]


def _top1(scores: Scores) -> Terms | None:
    return _mean(_hits(scores))


def _balanced(scores: Scores) -> Terms | None:
    """The mean accuracy of the classes that have images."""
    return _mean(_hits(scores), _class_weights(scores.labels))


def _half(is_b: bool, scores: Scores) -> Terms | None:
    return None if scores.in_half_b is None else _mean(_hits(scores), 1.0 * (scores.in_half_b == is_b))


def _shot_group(group: str, scores: Scores) -> Terms | None:
    if scores.class_counts is None:
        return None
    return _mean(_hits(scores), class_groups(scores.class_counts)[group][scores.labels] * _class_weights(scores.labels))


def _top5(scores: Scores) -> Terms | None:
    rank = scores.answers.rank
    return None if rank is None or scores.classes <= 5 else _mean(100.0 * (rank < 5))


def _macro_f1(scores: Scores) -> Terms | None:
    """The mean over the classes that have images of 2·right / (images + predictions)."""
    labels, predictions = scores.labels, scores.predictions
    is_right = labels == predictions
    images, right, false = (
        np.bincount(part, minlength=scores.classes) for part in (labels, labels[is_right], predictions[~is_right])
    )
    total, scale = np.maximum(images + right + false, 1.0), 100 / np.count_nonzero(images)
    # What one more right answer adds to a class's F1, and what one more false one takes from it.
    gain, loss = 2 * (images + false) / total**2, 2 * right / total**2
    influence = scale * len(labels) * np.where(is_right, gain[labels], -loss[predictions])
    variance_of_right = right * (images - right) / np.maximum(images - 1, 1)
    # A class of one image does not show its variance, so the accuracy over all images stands in.
    variance_of_right[images == 1] = is_right.mean() * (1 - is_right.mean())
    bias = scale * abs(((loss * false - gain * variance_of_right) / total).sum())
    return _mean(scale * (2 * right / total).sum() + influence - influence.mean(), bias=float(bias))


def _nll(scores: Scores) -> Terms | None:
    if (log_likelihood := scores.answers.log_likelihood) is None:
        return None
    # A small test set often lacks the rare mistake that makes up much of the loss, so there is room for one.
    return _mean(0.0 - log_likelihood.astype(np.float64), bias=math.log(scores.classes) / len(log_likelihood))


def _calibration_error(scores: Scores) -> Terms | None:
    """The gap between accuracy and confidence, averaged over bins of confidence of equal width (Guo et al. 2017)."""
    if (confidence := scores.answers.confidence) is None:
        return None
    bins = np.digitize(confidence, np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], right=True)
    gaps = _hits(scores) - 100.0 * confidence
    totals, noise = np.bincount(bins, gaps), np.sqrt(np.bincount(bins, gaps**2))
    # In a bin whose gap is within noise, the absolute value turns that noise into error.
    bias = math.sqrt(2 / math.pi) * noise[np.abs(totals) < 3 * noise].sum() / len(gaps)
    return _mean(np.where(totals[bins] < 0, -gaps, gaps), bias=float(bias))


# Each is logged with every epoch.
METRICS = {
    "top1": Metric("top-1", _top1),
    "balanced": Metric("balanced accuracy", _balanced),
    "half_a": Metric("half A", partial(_half, False), half="A"),
    "half_b": Metric("half B", partial(_half, True), half="B"),
    "many": Metric("Many", partial(_shot_group, "many")),
    "medium": Metric("Medium", partial(_shot_group, "medium")),
    "few": Metric("Few", partial(_shot_group, "few")),
    "top5": Metric("top-5", _top5),
    "macro_f1": Metric("macro-F1", _macro_f1),
    "nll": Metric("NLL", _nll, "nats", higher_is_better=False),
    "ece": Metric("calibration error", _calibration_error, higher_is_better=False),
}


def class_accuracies(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """float [C], NaN for a class without images."""
    totals = np.bincount(labels, minlength=classes)
    correct = np.bincount(labels[labels == predictions], minlength=classes)
    return np.divide(100 * correct, totals, out=np.full(classes, np.nan), where=totals > 0)


def measure(scores: Scores) -> dict[str, float | None]:
    """Every metric, by name."""
    return {name: metric.value(scores) for name, metric in METRICS.items()}


def validation_key(name: str) -> str:
    """A metric's name on the validation images. Plain `validation` is the one that chooses the epoch."""
    return "validation" if name == "balanced" else f"validation_{name}"


def epoch_metrics(test: Scores, validation: Scores | None) -> dict[str, float | None]:
    """What a run logs of an epoch: every metric on the test images, and on the validation images if there are any."""
    row = measure(test)
    if validation is not None:
        row |= {validation_key(name): metric.value(validation) for name, metric in METRICS.items() if not metric.half}
    return row

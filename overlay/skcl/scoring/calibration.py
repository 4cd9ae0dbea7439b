"""Turning the logits of held-out images into probabilities that mean what they say, and into a mark for unsure answers.

Calibrated logits assume that all classes are equally common. Adding the logarithm of a prior gives those for any other
mix of the classes. N is images, and C classes.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

ERROR_RATE = 0.05
# An answer that is likelier to be wrong than right is unsure, however good the model is on the whole.
LOWEST_THRESHOLD = 0.5
_LOG_TEMPERATURES = (-5.0, 7.0)
LIKELIEST_CLASSES = 20


class Likeliest(NamedTuple):
    """The K highest calibrated logits of each held-out image, which is enough to fit a threshold for any prior."""

    logits: np.ndarray  # float [N, K]
    classes: np.ndarray  # int [N, K]
    labels: np.ndarray  # int [N]

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray) -> "Likeliest":
        classes = np.argsort(-logits, axis=1, kind="stable")[:, :LIKELIEST_CLASSES]
        return cls(np.take_along_axis(logits, classes, axis=1), classes, labels)


class Threshold(NamedTuple):
    """An answer with less `confidence` is unsure. That held for `unsure_share` of the held-out images."""

    confidence: float
    unsure_share: float


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The T for which `logits` [N, C] / T have the least class-balanced cross-entropy (Guo et al. 2017), and that loss.

    Minus infinity rules out a class other than the image's own. As in Platt's scaling, the labels leave room for one
    mistake in N + 2, or T would fall to zero where no image is misclassified.
    """
    weights = image_weights(labels, np.ones(logits.shape[1]))
    logits = logits - logits.max(axis=1, keepdims=True)
    own, doubt = logits[np.arange(len(labels)), labels], 1 / (len(labels) + 2)
    target = weights @ ((1 - doubt) * own + doubt * logits.mean(axis=1, where=np.isfinite(logits)))

    def loss(log_temperature: float) -> float:
        scale = float(np.exp(-log_temperature))
        return float(weights @ np.log(np.exp(scale * logits).sum(axis=1, dtype=np.float64)) - scale * target)

    found = optimize.minimize_scalar(loss, bounds=_LOG_TEMPERATURES, method="bounded", options={"xatol": 1e-3})
    return float(np.exp(found.x)), float(found.fun)


def log_prior(counts: np.ndarray) -> np.ndarray:
    """float [C]: what is added to calibrated logits where the classes occur in proportion to `counts` [C]."""
    with np.errstate(divide="ignore"):
        return np.log(counts / counts.sum())


def image_weights(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """float [N], summing to 1: with these, the images stand for classes that occur in proportion to `counts` [C]."""
    weights = counts[labels] / np.bincount(labels)[labels]
    return weights / weights.sum()


def unsure_threshold(held_out: Likeliest, counts: np.ndarray, error_rate: float) -> Threshold:
    """The lowest at which no more than `error_rate` of the sure answers are wrong, for classes that occur as `counts`.

    One more mistake is counted than was seen. So where the images are too few to show such a rate, nothing is sure.
    """
    occurs = counts[held_out.labels] > 0
    if not occurs.any():
        return Threshold(np.inf, 1.0)
    logits, classes, labels = (part[occurs] for part in held_out)
    # The floor keeps an image finite whose likeliest classes are all ruled out.
    shares = special.softmax(np.maximum(logits + log_prior(counts)[classes], -1e9), axis=1)
    confidence, is_wrong = shares.max(axis=1), classes[np.arange(len(labels)), shares.argmax(axis=1)] != labels
    order = np.argsort(-confidence, kind="stable")
    confidence, is_wrong, weights = confidence[order], is_wrong[order], image_weights(labels, counts)[order]
    one_image = weights @ weights
    errors = (np.cumsum(weights * is_wrong) + one_image) / (np.cumsum(weights) + one_image)
    ends_tie = np.append(confidence[1:] < confidence[:-1], True)
    if not len(allowed := np.flatnonzero((errors <= error_rate) & ends_tie)):
        return Threshold(np.inf, 1.0)
    lowest = max(LOWEST_THRESHOLD, float(confidence[allowed[-1]]))
    return Threshold(lowest, float(weights[confidence < lowest].sum()))

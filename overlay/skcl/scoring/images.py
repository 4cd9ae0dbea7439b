"""Paired differences whose intervals cover the seeds and the draw of the test images: pure functions on arrays.

An interval over seeds alone is about these very test images, and more seeds narrow it around their accident. Here the
classes are fixed, and each class's test images are an independent sample of it. S is seeds, and N test images.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from skcl.scoring.seeds import ALPHA, ROUNDING, Estimate, estimate, holm
from skcl.scoring.shots import GROUPS, class_groups

SCORES = ("top1", "balanced", "half_a", "half_b", *GROUPS)
_SMALLEST_P = 1e-12


@dataclass(frozen=True)
class AccuracyGain:
    """A minus B, in points, on `images` test images. `a` and `b` are the sides' mean accuracies."""

    score: str
    images: int
    a: float
    b: float
    over_seeds: Estimate
    over_seeds_and_images: Estimate


@dataclass(frozen=True)
class ClassGain:
    """One class's accuracy on each side. `adjusted_p` is Holm's over all classes, and None with one seed."""

    label: int
    images: int
    a: float
    b: float
    adjusted_p: float | None

    @property
    def gain(self) -> float:
        return self.a - self.b

    @property
    def resolved(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < ALPHA


def accuracy_gain(
    labels: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    score: str = "top1",
    class_counts: np.ndarray | None = None,
    in_half_b: np.ndarray | None = None,
) -> AccuracyGain | None:
    """`labels` is [N]. `a` and `b` are [S, N] of predicted classes, and row s of both is the same seed.

    `score` is one of `SCORES`. A group needs `class_counts` of training images: [C], or [S, C] where each seed drew
    its own long tail. A half needs `in_half_b` [N]. None if the score covers no image.
    """
    counts = [None] if class_counts is None else list(np.atleast_2d(class_counts))
    weights = np.broadcast_to([image_weights(score, labels, row, in_half_b) for row in counts], a.shape)
    if not weights.any(axis=1).all():
        return None
    hits_a, hits_b = 100.0 * (a == labels), 100.0 * (b == labels)
    scores_a, scores_b = (weights * hits_a).sum(axis=1), (weights * hits_b).sum(axis=1)
    return AccuracyGain(
        score=score,
        images=int(weights.any(axis=0).sum()),
        a=float(scores_a.mean()),
        b=float(scores_b.mean()),
        over_seeds=estimate((scores_a - scores_b).tolist()),
        over_seeds_and_images=two_way_estimate(hits_a - hits_b, labels, weights),
    )


def class_gains(labels: np.ndarray, a: np.ndarray, b: np.ndarray) -> list[ClassGain]:
    """Each class with test images, from the largest gain to the largest loss. The arrays are `accuracy_gain`'s."""
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    figures, p_values = [], []
    for label, members in zip(classes.tolist(), np.split(order, starts[1:]), strict=True):
        hits_a, hits_b = 100.0 * (a[:, members] == label), 100.0 * (b[:, members] == label)
        figures.append((label, len(members), float(hits_a.mean()), float(hits_b.mean())))
        # Holm's level lies far out in the tail, where a handful of images can show no more than a sign test would.
        floor = min(1.0, 2.0 ** (1 - np.count_nonzero((hits_a - hits_b).sum(axis=0))))
        p_values.append(max(floor, two_way_estimate(hits_a - hits_b, labels[members]).p or 0) if len(a) > 1 else None)
    gains = [ClassGain(*row, p) for row, p in zip(figures, holm(p_values), strict=True)]
    return sorted(gains, key=lambda found: -round(found.gain, 9))


def image_weights(
    score: str, labels: np.ndarray, class_counts: np.ndarray | None = None, in_half_b: np.ndarray | None = None
) -> np.ndarray:
    """float [N]: each test image's share in a score of `skcl.scoring.metrics.score`. All zero if it covers none."""
    if score == "top1":
        weights = np.ones(len(labels))
    elif score == "balanced":
        weights = 1 / np.bincount(labels)[labels]
    elif score in GROUPS and class_counts is not None:
        weights = class_groups(class_counts)[score][labels] / np.bincount(labels)[labels]
    elif score in ("half_a", "half_b") and in_half_b is not None:
        weights = 1.0 * (in_half_b == (score == "half_b"))
    else:
        raise ValueError(f"{score!r} is not among {SCORES}, or needs class_counts or in_half_b")
    return weights / (weights.sum() or 1)


def two_way_estimate(values: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> Estimate:
    """The mean of `values` [S, N], with a 95% interval and a test against zero over both seeds and images.

    `weights` is [N] or [S, N], and sums to 1 over the images. The seeds' variance already holds the noise that is
    particular to one seed on one image, so the images add only what all seeds share. Each of the two parts takes its
    own t quantile (Banerjee's interval), so the result is never narrower than the interval over seeds alone.
    """
    weights = np.broadcast_to(1 / len(labels) if weights is None else weights, values.shape)
    covered = weights.any(axis=0)
    values, weights, labels = values[:, covered], weights[:, covered], labels[covered]
    scores = (weights * values).sum(axis=1)
    by_seed = estimate(scores.tolist())
    if by_seed.sd is None:
        return by_seed
    seeds = len(values)
    deviations = _within_classes(weights * values, weights * scores[:, None], labels)
    shared = deviations.mean(axis=0) ** 2
    particular = deviations.var(axis=0, ddof=1).sum() / seeds
    parts = [(by_seed.sd**2 / seeds, seeds - 1.0)]
    if (variance := shared.sum() - particular) > ROUNDING**2:
        # Where the sides differ on a few images alone, only those few tell of the variance.
        telling = shared.sum() ** 2 / (shared**2).sum()
        parts.append((variance, max(1.0, min(telling, len(labels) - 1))))

    def reach(alpha: float) -> float:
        return math.sqrt(sum(part * special.stdtrit(freedom, alpha / 2) ** 2 for part, freedom in parts))

    mean, half_width = by_seed.mean, reach(ALPHA)
    if half_width < ROUNDING:
        return by_seed
    if not mean:
        p = 1.0
    elif reach(_SMALLEST_P) <= abs(mean):
        p = _SMALLEST_P
    else:
        p = math.exp(optimize.brentq(lambda x: reach(math.exp(x)) - abs(mean), math.log(_SMALLEST_P), 0, xtol=1e-6))
    return Estimate(seeds, mean, by_seed.sd, (mean - half_width, mean + half_width), p)


def class_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[S, N] to [S, c], for the c classes that occur, in the order of their labels."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.array([np.bincount(classes, row) for row in values]) / sizes


def _within_classes(terms: np.ndarray, overall: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[S, N]: each term less its class's mean, scaled so that the squares sum to the variance of the terms' sum.

    A class of one image has no spread of its own. It is set against `overall`, which errs on the wide side.
    """
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    means, size = class_means(terms, labels), sizes[classes]
    return np.where(size > 1, (terms - means[:, classes]) * np.sqrt(size / np.maximum(size - 1, 1)), terms - overall)

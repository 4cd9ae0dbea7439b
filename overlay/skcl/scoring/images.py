"""Intervals that cover the draw of the test images, for one model and for a paired difference.

An interval over seeds alone is about these very test images, and more seeds narrow it around their accident. Here the
classes are fixed, and each class's test images are an independent sample of it. Images of one group are one draw.
S is seeds, and N test images.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from skcl.scoring.metrics import METRICS, Terms
from skcl.scoring.scores import Scores
from skcl.scoring.seeds import ALPHA, ROUNDING, Estimate, estimate, holm

_SMALLEST_P = 1e-12
Bounds = tuple[float, float]
# A part of a mean's variance, and its degrees of freedom.
_Part = tuple[float, float]


@dataclass(frozen=True)
class Measured:
    """A metric's value with its 95% interval over images, which is None where the images cannot show one."""

    value: float
    ci95: Bounds | None


@dataclass(frozen=True)
class PairedDifference:
    """A minus B on `images` test images. With one seed, `estimate` covers the images alone."""

    metric: str
    images: int
    estimate: Estimate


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


def measured(models: Sequence[Scores], name: str) -> Measured | None:
    """The metric's mean over these models, which answer the same images in one order. None if one lacks it."""
    metric, first = METRICS[name], models[0]
    if not (terms := _terms(models, name)):
        return None
    weights = np.mean([one.weights for one in terms], axis=0)
    covered = weights > 0
    weights, labels, draws = weights[covered], first.labels[covered], _draws(first.groups, covered)
    values = np.mean([one.weights * one.values for one in terms], axis=0)[covered] / weights
    value, bias = float(np.mean([one.value for one in terms])), float(np.mean([one.bias for one in terms]))
    squares = _deviations(values[None], labels, weights[None], draws)[0] ** 2
    if metric.is_accuracy:
        # The binomial interval on as many independent images as would be this precise (Korn and Graubard's). That is
        # never more than there are draws, so answers that are all right still leave room for mistakes.
        size = 1 / ((weights if draws is None else np.bincount(draws, weights)) ** 2).sum()
        if squares.sum() > ROUNDING and ROUNDING < value < 100 - ROUNDING:
            size = min(size, value * (100 - value) / squares.sum())
        low, high = binomial_interval(value, size)
        return Measured(value, (max(0.0, low - bias), min(100.0, high + bias)))
    if len(squares) < 2 or squares.sum() < ROUNDING**2 or value <= 0:
        return Measured(value, None)
    half_width = _reach([(squares.sum(), _freedom(squares))], ALPHA)
    if metric.unit == "percent":
        # A few mistakes that the draw happened to miss would add this much.
        unseen = 100 - binomial_interval(100, len(squares))[0]
        return Measured(value, (max(0.0, value - half_width - bias), min(100.0, value + max(half_width, unseen))))
    # A loss comes mostly from a few images, so its interval is symmetric only in the logarithm.
    return Measured(value, (value * math.exp(-half_width / value), value * math.exp(half_width / value) + bias))


def binomial_interval(percent: float, draws: float) -> Bounds:
    """Clopper and Pearson's 95% interval of a percentage of right answers among independent draws."""
    right = draws * min(1.0, max(0.0, percent / 100))
    wrong = draws - right
    low = special.betaincinv(right, wrong + 1, ALPHA / 2) if right > ROUNDING else 0
    high = special.betaincinv(right + 1, wrong, 1 - ALPHA / 2) if wrong > ROUNDING else 1
    return 100 * float(low), 100 * float(high)


def paired_difference(a: Sequence[Scores], b: Sequence[Scores], name: str) -> PairedDifference | None:
    """`a[s]` and `b[s]` are one seed's, and all answer the same images in one order.

    None unless both sides have the metric, over the same images: other training counts can make other classes Few.
    """
    mine, theirs = _terms(a, name), _terms(b, name)
    if not (mine and theirs and all(np.array_equal(x.weights, y.weights) for x, y in zip(mine, theirs, strict=True))):
        return None
    values = np.array([x.values - y.values for x, y in zip(mine, theirs, strict=True)])
    weights = np.array([one.weights for one in mine])
    bias = max(float(np.mean([one.bias for one in side])) for side in (mine, theirs))
    found = _estimate(values, a[0].labels, weights, a[0].groups, bias)
    return PairedDifference(name, int(weights.any(axis=0).sum()), found)


def class_gains(labels: np.ndarray, a: np.ndarray, b: np.ndarray, groups: np.ndarray | None = None) -> list[ClassGain]:
    """Each class with test images, from the largest gain to the largest loss.

    `labels` and `groups` are [N]. `a` and `b` are [S, N] of predicted classes, and row s of both is the same seed.
    """
    figures, floors, classes = [], [], class_members(labels)
    hits_a, hits_b = 100.0 * (a == labels), 100.0 * (b == labels)
    differences = hits_a - hits_b
    for label, members in classes.items():
        figures.append((label, len(members), float(hits_a[:, members].mean()), float(hits_b[:, members].mean())))
        draws, net = _draws(groups, members), differences[:, members].sum(axis=0)
        # Holm's level lies far out in the tail, where a handful of images can show no more than a sign test would.
        floors.append(min(1.0, 2.0 ** (1 - np.count_nonzero(net if draws is None else np.bincount(draws, net)))))
    # Holm's correction takes every p-value from this one up to 1, so those classes need no test.
    hopeless = next((floor for rank, floor in enumerate(sorted(floors)) if floor * (len(floors) - rank) >= 1), 1.0)

    def p_value(members: np.ndarray, floor: float) -> float | None:
        if len(a) == 1 or floor >= hopeless:
            return None if len(a) == 1 else floor
        found = two_way_estimate(differences[:, members], labels[members], groups=_draws(groups, members))
        return max(floor, found.p or 0)

    p_values = list(map(p_value, classes.values(), floors))
    gains = [ClassGain(*row, p) for row, p in zip(figures, holm(p_values), strict=True)]
    return sorted(gains, key=lambda found: -round(found.gain, 9))


def class_members(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The places of each class's images, for the classes that have any."""
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    return dict(zip(classes.tolist(), np.split(order, starts[1:]), strict=True))


def two_way_estimate(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None, groups: np.ndarray | None = None
) -> Estimate:
    """The mean of `values` [S, N], with a 95% interval and a test against zero over both seeds and images.

    `weights` is [N] or [S, N], and sums to 1 over the images. One seed gives no interval.
    """
    found = _estimate(
        values, labels, np.broadcast_to(1 / len(labels) if weights is None else weights, values.shape), groups
    )
    return found if found.n > 1 else replace(found, ci95=None, p=None)


def class_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[S, N] to [S, c], for the c classes that occur, in the order of their labels."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.array([np.bincount(classes, row) for row in values]) / sizes


def _terms(models: Sequence[Scores], name: str) -> list[Terms]:
    found = [terms for one in models if (terms := METRICS[name].terms(one)) and math.isfinite(terms.value)]
    return found if len(found) == len(models) else []


def _estimate(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, groups: np.ndarray | None, bias: float = 0.0
) -> Estimate:
    """The seeds' variance already holds the noise that is particular to one seed on one image, so the images add only
    what all seeds share. Each of the two parts takes its own t quantile (Banerjee's interval), so the result is never
    narrower than the interval over seeds alone. It is widened by `bias` on both sides.
    """
    covered, seeds = np.flatnonzero(weights.any(axis=0)), len(values)
    values, weights, labels = values[:, covered], weights[:, covered], labels[covered]
    by_seed = estimate((weights * values).sum(axis=1).tolist())
    deviations = _deviations(values, labels, weights, _draws(groups, covered))
    shared = deviations.mean(axis=0) ** 2
    if len(shared) < 2 and groups is not None:
        return Estimate(seeds, by_seed.mean, by_seed.sd)
    parts, variance = [], shared.sum()
    if by_seed.sd is not None:
        parts.append((by_seed.sd**2 / seeds, seeds - 1.0))
        variance -= deviations.var(axis=0, ddof=1).sum() / seeds
    if variance > ROUNDING**2:
        parts.append((variance, _freedom(shared)))

    mean, half_width = by_seed.mean, _reach(parts, ALPHA)
    if half_width < ROUNDING:
        return by_seed
    if (beyond := abs(mean) - bias) <= 0:
        p = 1.0
    elif _reach(parts, _SMALLEST_P) <= beyond:
        p = _SMALLEST_P
    else:
        p = math.exp(
            optimize.brentq(lambda x: _reach(parts, math.exp(x)) - beyond, math.log(_SMALLEST_P), 0, xtol=1e-6)
        )
    return Estimate(seeds, mean, by_seed.sd, (mean - half_width - bias, mean + half_width + bias), p)


def _reach(parts: Sequence[_Part], alpha: float) -> float:
    return math.sqrt(sum(variance * special.stdtrit(freedom, alpha / 2) ** 2 for variance, freedom in parts))


def _freedom(squares: np.ndarray) -> float:
    """Where a few draws make up the variance, only those few tell of it."""
    return max(1.0, min(squares.sum() ** 2 / (squares**2).sum(), len(squares) - 1))


def _draws(groups: np.ndarray | None, images: np.ndarray) -> np.ndarray | None:
    """The groups of these images, numbered from 0."""
    return None if groups is None else np.unique(groups[images], return_inverse=True)[1]


def _deviations(values: np.ndarray, labels: np.ndarray, weights: np.ndarray, draws: np.ndarray | None) -> np.ndarray:
    """[S, draws]: weighted values less their class's mean, scaled so that the squares sum to the mean's variance.

    A class of one draw has no spread of its own. It is set against the overall mean, which errs on the wide side.
    """
    terms = weights * values
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if draws is not None:
        sizes = np.bincount(np.unique(classes * len(labels) + draws) // len(labels))
    size = sizes[classes]
    within = (terms - class_means(terms, labels)[:, classes]) * np.sqrt(size / np.maximum(size - 1, 1))
    found = np.where(size > 1, within, terms - weights * terms.sum(axis=1, keepdims=True))
    return found if draws is None else np.array([np.bincount(draws, row) for row in found])

"""One arm against another: paired by seed, or as two independent samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from skcl.comparison.results import HELD_OUT_METRICS, METRICS, Arm
from skcl.errors import UserError, listing
from skcl.scoring.images import SCORES, AccuracyGain, ClassGain, accuracy_gain, class_gains
from skcl.scoring.seeds import Estimate, estimate, welch

# Only the last epoch's predictions are stored. These metrics differ from their score in the epochs that they take.
_LAST_EPOCH_SCORES = {"last10": "top1", "best": "top1", "a_at_best_b": "half_a"}


@dataclass(frozen=True, eq=False)
class _PairedPredictions:
    """`labels` and `in_half_b` are [N], `a` and `b` are [S, N], and `class_counts` is [S, C]."""

    labels: np.ndarray
    in_half_b: np.ndarray
    a: np.ndarray
    b: np.ndarray
    class_counts: np.ndarray


@dataclass(frozen=True)
class Comparison:
    """A minus B. `scores` holds A's and B's by seed: where they are paired, of the seeds that both have."""

    a: Arm
    b: Arm
    metric: str
    scores: tuple[dict[int, float], dict[int, float]]
    estimate: Estimate
    is_paired: bool = True

    @property
    def pairs(self) -> dict[int, tuple[float, float]]:
        mine, theirs = self.scores
        return {seed: (score, theirs[seed]) for seed, score in mine.items()} if self.is_paired else {}

    @property
    def means(self) -> tuple[float, float]:
        return fmean(self.scores[0].values()), fmean(self.scores[1].values())

    @cached_property
    def last_epoch(self) -> AccuracyGain | None:
        """The difference image by image. None unless every pair has predictions, on the same test images."""
        if not (found := self._predictions()):
            return None
        if (score := _LAST_EPOCH_SCORES.get(self.metric, self.metric)) not in SCORES:
            return None
        return accuracy_gain(found.labels, found.a, found.b, score, found.class_counts, found.in_half_b)

    @property
    def with_images(self) -> Estimate | None:
        """The last epoch's difference, if it has an interval over seeds and test images."""
        found = self.last_epoch
        return found.over_seeds_and_images if found and found.over_seeds_and_images.ci95 else None

    @cached_property
    def by_class(self) -> list[ClassGain]:
        """After the last epoch, from the largest gain to the largest loss. Empty without predictions."""
        if not (found := self._predictions()):
            return []
        kept = ~found.in_half_b if self.a.used_half_b or self.b.used_half_b else np.ones(len(found.labels), bool)
        return class_gains(found.labels[kept], found.a[:, kept], found.b[:, kept]) if kept.any() else []

    def _predictions(self) -> _PairedPredictions | None:
        stored, counts = [], []
        for seed in self.pairs:
            x, y = self.a.runs[seed], self.b.runs[seed]
            if not (x.predictions and y.predictions and x.config and y.config):
                return None
            if x.config.data.fingerprint != y.config.data.fingerprint:
                return None
            stored += [x.predictions, y.predictions]
            counts.append(x.config.data.class_counts)
        if not stored or not all(np.array_equal(other.labels, stored[0].labels) for other in stored):
            return None
        predicted = np.array([one.predictions for one in stored])
        first = stored[0]
        return _PairedPredictions(first.labels, first.in_half_b, predicted[::2], predicted[1::2], np.array(counts))


def paired(a: Arm, b: Arm, metric: str) -> Comparison | None:
    """None if no seed pairs."""
    metric = _held_out(a, b, metric)
    mine, theirs = a.by_seed(metric), b.by_seed(metric)
    if not (seeds := [seed for seed in mine if seed in theirs]):
        return None
    scores = {seed: mine[seed] for seed in seeds}, {seed: theirs[seed] for seed in seeds}
    return Comparison(a, b, metric, scores, estimate([mine[seed] - theirs[seed] for seed in seeds]))


def unpaired(a: Arm, b: Arm, metric: str) -> Comparison | None:
    """Every run of each side, whatever its seed. None if a side lacks the metric."""
    metric = _held_out(a, b, metric)
    if not (a.values(metric) and b.values(metric)):
        return None
    scores = a.by_seed(metric), b.by_seed(metric)
    return Comparison(a, b, metric, scores, welch(a.values(metric), b.values(metric)), is_paired=False)


def usual_metric(arms: Sequence[Arm]) -> str:
    """The last-10 mean, unless more of these arms have another metric."""
    return max(METRICS, key=lambda metric: sum(bool(arm.values(metric)) for arm in arms))


def compare(a: Arm, b: Arm, metric: str | None = None, by_seed: bool = True) -> Comparison:
    """`paired` or `unpaired`, for a user who asked for this very comparison and needs to hear why there is none."""
    for arm in (a, b):
        if not arm.runs:
            raise UserError(f"{arm} has no finished run. " + " ".join(str(p) for _, p in arm.left_out[:5]))
        if arm.used_half_b and metric not in (None, *HELD_OUT_METRICS):
            raise UserError(
                f"{arm} chose its edges from confusions on half B, so it is compared on half A only. "
                "Use --metric half_a."
            )
        if metric and not arm.values(metric):
            known = [name for name in METRICS if arm.values(name)]
            raise UserError(f"{arm} has no figures for {metric}. Give --metric one of: {listing(known)}.")
    if comparison := (paired if by_seed else unpaired)(a, b, metric or usual_metric([a, b])):
        return comparison
    if a.runs.keys() & b.runs.keys() or not by_seed:
        raise UserError(f"No seed has the same metric for both {a} and {b}. Fill in the figures, or try --metric.")
    raise UserError(
        f"The seeds are unpaired: {a} has finished {listing(sorted(a.runs))}, and {b} {listing(sorted(b.runs))}. "
        "Train both with the same --seeds, or add --unpaired. "
        + " ".join(str(p) for _, p in (a.left_out + b.left_out)[:5])
    )


def _held_out(a: Arm, b: Arm, metric: str) -> str:
    """An arm whose training saw half B meets any other on half A, whatever the metric."""
    return "half_a" if (a.used_half_b or b.used_half_b) and metric not in HELD_OUT_METRICS else metric

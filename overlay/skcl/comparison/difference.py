"""One arm against another: paired by seed, or as two independent samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from skcl.comparison.results import Arm, RunResult
from skcl.errors import UserError, listing
from skcl.scoring.alignment import OtherImages, aligned
from skcl.scoring.figures import ANY_SCORE, EPOCH_RULES, FIGURES, Figure, figure, under_rule_of
from skcl.scoring.images import ClassGain, PairedDifference, class_gains, paired_difference
from skcl.scoring.metrics import METRICS
from skcl.scoring.scores import Scores
from skcl.scoring.seeds import Estimate, estimate, welch
from skcl.tables import column_key


@dataclass(frozen=True)
class Comparison:
    """A minus B, by the figure whose key is `metric`.

    `values` holds A's and B's figures by seed: where they are paired, of the seeds that both have.
    """

    a: Arm
    b: Arm
    metric: str
    values: tuple[dict[int, float], dict[int, float]]
    estimate: Estimate
    is_paired: bool = True

    @property
    def figure(self) -> Figure:
        return figure(self.metric)

    @property
    def gain(self) -> float:
        """The difference, with the sign that makes it positive where A is better."""
        return self.figure.sign * self.estimate.mean

    @property
    def pairs(self) -> dict[int, tuple[float, float]]:
        mine, theirs = self.values
        return {seed: (value, theirs[seed]) for seed, value in mine.items()} if self.is_paired else {}

    @property
    def means(self) -> tuple[float, float]:
        return fmean(self.values[0].values()), fmean(self.values[1].values())

    @property
    def digits(self) -> int:
        """The decimals with which its figures are printed."""
        return 2 if self.figure.definition.unit == "percent" or max(map(abs, self.means)) > 10 else 4

    @cached_property
    def other_images(self) -> str:
        """How the sides' classes or test images are known to differ. Empty if they are not."""
        datasets = self.a.context.dataset, self.b.context.dataset
        if not (self.a.config and self.b.config):
            if all(datasets) and column_key(datasets[0]) != column_key(datasets[1]):
                return f"the data sets are {datasets[0]} and {datasets[1]}"
        else:
            mine, theirs = self.a.config.data, self.b.config.data
            if sorted(map(column_key, mine.class_names)) != sorted(map(column_key, theirs.class_names)):
                return "they have other classes"
            known = _test_fingerprints(self._runs)
            # The same files at another size or crop have other pixels, so there only their names can tell.
            if mine.test_images != theirs.test_images or (
                len(known - {None}) > 1 and (mine.image_size, mine.framing) == (theirs.image_size, theirs.framing)
            ):
                return "they have other test images"
        return str(found) if isinstance(found := self._test_scores, OtherImages) else ""

    @cached_property
    def images_unconfirmed(self) -> bool:
        """Whether these are runs on other data, whose test images only their labels show to be the same."""
        if not (self.a.config and self.b.config) or self.a.context.data_fingerprint == self.b.context.data_fingerprint:
            return False
        known = _test_fingerprints(self._runs)
        if len(known) == 1 and None not in known:
            return False
        return not all("test" in run.scores and run.scores["test"].names is not None for run in self._runs)

    @cached_property
    def scores(self) -> tuple[list[Scores], list[Scores]] | None:
        """A's and B's by seed, in one order of images and classes. None unless all have them, of the same images."""
        if not self.is_paired or self.other_images or self.images_unconfirmed:
            return None
        found = self._test_scores if self.figure.split == "test" else self._aligned("validation")
        if isinstance(found, OtherImages) or len(found) < len(self._runs):
            return None
        return found[: len(found) // 2], found[len(found) // 2 :]

    @cached_property
    def by_image(self) -> PairedDifference | None:
        """The difference image by image. A run stores the answers of the weights that it keeps, and no others."""
        if not self.scores or self.figure.metric not in METRICS:
            return None
        return paired_difference(*self.scores, self.figure.metric)

    @property
    def with_images(self) -> Estimate | None:
        """That difference, if it has an interval over the test images and, given two or more, the seeds."""
        return self.by_image.estimate if self.by_image and self.by_image.estimate.ci95 else None

    @cached_property
    def by_class(self) -> list[ClassGain]:
        """From the largest gain in accuracy to the largest loss. Empty without scores."""
        if not self.scores:
            return []
        first, kept = self.scores[0][0], np.ones(len(self.scores[0][0].labels), bool)
        if first.in_half_b is not None and (self.a.used_half_b or self.b.used_half_b):
            kept = ~first.in_half_b
        a, b = (np.array([one.predictions[kept] for one in side]) for side in self.scores)
        groups = None if first.groups is None else first.groups[kept]
        return class_gains(first.labels[kept], a, b, groups) if kept.any() else []

    @property
    def _runs(self) -> list[RunResult]:
        return [arm.runs[seed] for arm, seeds in zip((self.a, self.b), self.values, strict=True) for seed in seeds]

    @cached_property
    def _test_scores(self) -> list[Scores] | OtherImages:
        return self._aligned("test")

    def _aligned(self, split: str) -> list[Scores] | OtherImages:
        found = [run.scores[split] for run in self._runs if split in run.scores]
        try:
            return aligned(found) if found else []
        except OtherImages as error:
            return error


def _test_fingerprints(runs: Sequence[RunResult]) -> set[str | None]:
    return {run.config.data.test_fingerprint for run in runs if run.config}


def paired(a: Arm, b: Arm, metric: str) -> Comparison | None:
    """None if no seed pairs."""
    metric = _held_out(a, b, with_one_epoch_rule([a, b], metric))
    mine, theirs = a.by_seed(metric), b.by_seed(metric)
    if not (seeds := [seed for seed in mine if seed in theirs]):
        return None
    values = {seed: mine[seed] for seed in seeds}, {seed: theirs[seed] for seed in seeds}
    return Comparison(a, b, metric, values, estimate([mine[seed] - theirs[seed] for seed in seeds]))


def unpaired(a: Arm, b: Arm, metric: str) -> Comparison | None:
    """Every run of each side, whatever its seed. None if a side lacks the metric."""
    metric = _held_out(a, b, with_one_epoch_rule([a, b], metric))
    if not (a.values(metric) and b.values(metric)):
        return None
    values = a.by_seed(metric), b.by_seed(metric)
    return Comparison(a, b, metric, values, welch(a.values(metric), b.values(metric)), is_paired=False)


def usual_metric(arms: Sequence[Arm]) -> str:
    """Balanced accuracy, unless more of these arms have another figure."""
    return max([*FIGURES, ANY_SCORE], key=lambda metric: sum(bool(arm.values(metric)) for arm in arms))


def with_one_epoch_rule(arms: Sequence[Arm], metric: str) -> str:
    """A rescored run has only the epoch that was kept, so the arms that it meets go by that epoch too."""
    finished = [arm for arm in arms if arm.values(metric)]
    rules = {run.epoch_rule for arm in finished if arm.is_rescored for run in arm.runs.values()}
    if figure(metric).epoch or len(rules) != 1:
        return metric
    key = f"{metric}@{rules.pop()}"
    return key if all(arm.values(key) for arm in finished) else metric


def compare(a: Arm, b: Arm, metric: str | None = None, by_seed: bool = True) -> Comparison:
    """`paired` or `unpaired`, for a user who asked for this very comparison and needs to hear why there is none."""
    for arm in (a, b):
        if not arm.runs:
            raise UserError(f"{arm} has no finished run. " + " ".join(str(p) for _, p in arm.left_out[:5]))
        if arm.used_half_b and metric and not figure(metric).is_held_out:
            raise UserError(
                f"{arm} chose its edges from confusions on half B, so it is compared on half A only. "
                "Use --metric half_a."
            )
        if metric and not arm.values(metric):
            name, _, epoch = metric.partition("@")
            if arm.is_rescored and arm.values(figure(metric).logged_as):
                raise UserError(
                    f"{arm} was rescored from the one epoch that its runs kept, and has no figure of any other. "
                    "Leave out --epoch, and choose a --metric that names no epoch."
                )
            if arm.values(name):
                raise UserError(f"{arm} has no figure {EPOCH_RULES[epoch]}. Leave out --epoch, or choose another.")
            known = [name for name in FIGURES if arm.values(name)]
            raise UserError(f"{arm} has no figures for {name}. Give --metric one of: {listing(known, 20)}.")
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
    if not (a.used_half_b or b.used_half_b) or figure(metric).is_held_out:
        return metric
    # The best epoch would be chosen with half A too.
    return under_rule_of(metric, "half_a") if figure(metric).epoch != "best" else "half_a@last10"

"""A run's figure is three choices: a metric, a split, and a rule for the epoch.

A figure goes by a key, such as `nll` or `validation`. Where the key does not fix the epoch rule, each run takes its
default, unless another follows after an at sign: `few@last10`.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from skcl.errors import UserError, unknown
from skcl.scoring.metrics import METRICS, Metric, validation_key
from skcl.tables import column_key

DEFAULT_FIGURE = "balanced"
# The figure of plain numbers whose metric is not named.
ANY_SCORE = "score"
EPOCH_RULES = {
    "validation": "at the epoch chosen on validation images",
    "last": "after the last epoch",
    "last10": "mean over the last ten epochs",
    "best": "at the epoch with the best top-1",
    "half_b": "at the epoch chosen on half B",
}


@dataclass(frozen=True)
class Figure:
    """`metric` is a key of `METRICS`, and `epoch` one of `EPOCH_RULES`, or empty for each run's default."""

    label: str
    metric: str
    split: Literal["test", "validation"] = "test"
    epoch: str = ""

    @property
    def definition(self) -> Metric:
        return METRICS.get(self.metric) or Metric(self.label, lambda _: None, unit="")

    @property
    def logged_as(self) -> str:
        """Its key in an epoch's row."""
        return validation_key(self.metric) if self.split == "validation" else self.metric

    @property
    def sign(self) -> int:
        """1 where a higher value is better, and -1 where a lower one is."""
        return 1 if self.definition.higher_is_better else -1

    @property
    def is_for_choosing(self) -> bool:
        """Whether its images are those on which variants are meant to be chosen."""
        return self.split == "validation" or self.definition.half == "B"

    @property
    def is_held_out(self) -> bool:
        """Whether half B has no part in it."""
        return self.definition.half == "A"


FIGURES = {
    DEFAULT_FIGURE: Figure(METRICS[DEFAULT_FIGURE].label, DEFAULT_FIGURE),
    "last10": Figure("last-10 mean", "top1", epoch="last10"),
    "best": Figure("best epoch", "top1", epoch="best"),
    **{name: Figure(metric.label, name) for name, metric in METRICS.items()},
    "a_at_best_b": Figure("half A at the epoch chosen on B", "half_a", epoch="half_b"),
    **{
        validation_key(name): Figure(f"{metric.label} on validation images", name, "validation")
        for name, metric in METRICS.items()
        if not metric.half
    },
}


@cache
def figure(key: str) -> Figure:
    """The figure of a key that is known to be right."""
    name, _, epoch = key.partition("@")
    found = Figure(name, name) if name == ANY_SCORE else FIGURES[name]
    return replace(found, epoch=epoch) if epoch else found


def figure_key(metric: str | None, epoch: str | None = None) -> str | None:
    """The key for what a user typed: `Last-10` is `last10`, and `half A` is `half_a`. None if nothing is asked for."""
    if not (metric or epoch):
        return None
    name = _spelled("metric", metric or DEFAULT_FIGURE, list(FIGURES))
    if not epoch:
        return name
    if FIGURES[name].epoch:
        raise UserError(
            f"The metric {name} already says which epoch. Use --metric {FIGURES[name].metric} with --epoch."
        )
    return f"{name}@{_spelled('epoch rule', epoch, list(EPOCH_RULES))}"


def under_rule_of(key: str, name: str) -> str:
    """The key of the figure `name`, under any epoch rule that `key` has."""
    epoch = figure(key).epoch
    return f"{name}@{epoch}" if epoch else name


def _spelled(kind: str, text: str, names: list[str]) -> str:
    for name in names:
        if column_key(name) == column_key(str(text)):
            return name
    raise unknown(kind, str(text), names)

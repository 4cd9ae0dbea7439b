"""From a run's epochs to its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from skcl.scoring.figures import FIGURES

LAST_EPOCHS = 10
# From this length on, the last ten epochs come after the learning rate has fallen, and differ only by noise.
LONG_RUN = 100
Row = Mapping[str, Any]


@dataclass(frozen=True)
class Summary:
    """`scores` holds each figure under each epoch rule, by its key. It is None where a run has no such figure.

    `epoch_rule` is the run's default. `best_epoch` has the highest top-1, which selects on the test set. With a
    validation split it is the best on that, as `selected_on` says, and so is the epoch of the rule `half_b`.
    """

    epochs_done: int
    best_epoch: int
    scores: dict[str, float | None]
    selected_on: Literal["test", "validation"]
    epoch_rule: str


def summarise(history: Sequence[Row], keeps: str = "last", extra_epochs: int = 0) -> Summary:
    """`history` holds at least one epoch. `keeps` and `extra_epochs` are the run's. Ties go to the earlier epoch."""
    validated = all("validation" in row for row in history)

    def best_by(key: str) -> Sequence[Row]:
        return [max(history, key=lambda row: row["validation" if validated else key])]

    epochs = {
        "validation": best_by("validation") if validated else [],
        "last": history[-1:],
        "last10": history[-LAST_EPOCHS:],
        "best": best_by("top1"),
        "half_b": best_by("half_b"),
    }
    if validated and keeps == "validation":
        default = "validation"
    else:
        # Around a short second stage, the last ten epochs would mix two models.
        is_long = len(history) - extra_epochs >= LONG_RUN and not 0 < extra_epochs < LAST_EPOCHS
        default = "last10" if is_long else "last"

    def mean(key: str, rule: str) -> float | None:
        values = [row.get(key) for row in epochs[rule]]
        return None if not values or None in values else fmean(value for value in values if value is not None)

    scores = {name: mean(figure.logged_as, figure.epoch or default) for name, figure in FIGURES.items()}
    for name, figure in FIGURES.items():
        if not figure.epoch:
            scores |= {f"{name}@{rule}": mean(figure.logged_as, rule) for rule in epochs}
    return Summary(len(history), epochs["best"][0]["epoch"], scores, "validation" if validated else "test", default)

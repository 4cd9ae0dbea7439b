"""The selection rules that turn a run's epochs into single figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from skcl.runs.folder import Metrics

LAST_EPOCHS = 10


@dataclass(frozen=True)
class Summary:
    """Accuracies in percent.

    `best` is the highest top-1, which selects on the test set. `a_at_best_b` is the honest form of it: half A
    at the epoch that is best on half B. With a validation split, both are at the epoch that is best on it, as
    `selected_on` says. Ties go to the earlier epoch. The rest are means over the last ten epochs.
    """

    epochs_done: int
    best_epoch: int
    best: float
    last10: float | None
    balanced: float | None
    half_a: float | None
    half_b: float | None
    a_at_best_b: float | None
    many: float | None
    medium: float | None
    few: float | None
    selected_on: Literal["test", "validation"] = "test"


def summarise(history: Sequence[Metrics]) -> Summary:
    """`history` holds at least one epoch."""

    def last(key: str) -> float | None:
        values = [row[key] for row in history[-LAST_EPOCHS:]]
        return None if None in values else fmean(values)

    def best_by(key: str) -> Metrics:
        return max(history, key=lambda row: row["validation" if validated else key])

    validated = all("validation" in row for row in history)
    best = best_by("top1")
    return Summary(
        epochs_done=len(history),
        best_epoch=best["epoch"],
        best=best["top1"],
        last10=last("top1"),
        a_at_best_b=best_by("half_b")["half_a"],
        selected_on="validation" if validated else "test",
        **{key: last(key) for key in ("balanced", "half_a", "half_b", "many", "medium", "few")},
    )

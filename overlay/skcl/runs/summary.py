"""The selection rules that turn a run's epochs into single figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from skcl.runs.folder import Metrics
from skcl.scoring.metrics import METRICS

LAST_EPOCHS = 10


@dataclass(frozen=True)
class Summary:
    """`scores` are in percent, and None where there is no figure.

    `best` is the highest top-1, which selects on the test set. `a_at_best_b` is the honest form of it: half A
    at the epoch that is best on half B. With a validation split, both are at the epoch that is best on it, as
    `selected_on` says. Ties go to the earlier epoch. `last10`, which is of top-1, and the other metrics are
    means over the last ten epochs.
    """

    epochs_done: int
    best_epoch: int
    scores: dict[str, float | None]
    selected_on: Literal["test", "validation"] = "test"


def summarise(history: Sequence[Metrics]) -> Summary:
    """`history` holds at least one epoch."""

    def last(key: str) -> float | None:
        values = [row.get(key) for row in history[-LAST_EPOCHS:]]
        return None if None in values else fmean(value for value in values if value is not None)

    def best_by(key: str) -> Metrics:
        return max(history, key=lambda row: row["validation" if validated else key])

    validated = all("validation" in row for row in history)
    best = best_by("top1")
    scores = {"last10" if key == "top1" else key: last(key) for key in METRICS}
    scores |= {"best": best["top1"], "a_at_best_b": best_by("half_b")["half_a"]}
    return Summary(len(history), best["epoch"], scores, "validation" if validated else "test")

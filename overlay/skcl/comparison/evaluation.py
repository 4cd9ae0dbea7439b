"""What `skcl.evaluate` returns: one model's metrics, each with its interval over images, and its classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skcl.output.printed import Printed
from skcl.output.table import Kind, Table, filled_table
from skcl.output.text import counted
from skcl.scoring.images import Measured, class_members, measured
from skcl.scoring.metrics import METRICS
from skcl.scoring.scores import Scores

JSON_FORMAT = 1
_CLASSES_PRINTED = 20


@dataclass(frozen=True)
class ClassResult:
    """`accuracy` and `mistaken_for`, the class most often predicted in its place, are None where there is none."""

    name: str
    training_images: int | None
    images: int
    accuracy: Measured | None
    mistaken_for: str | None


@dataclass(frozen=True, repr=False)
class EvaluationResult(Printed):
    """`metrics` is by name, and None where the scores lack what one needs. `groups` counts the independent draws."""

    images: int
    groups: int | None
    metrics: Mapping[str, Measured | None]
    classes: Sequence[ClassResult]
    scores: Scores = field(compare=False)

    @classmethod
    def of(cls, scores: Scores) -> "EvaluationResult":
        names = sorted(
            (name for name, metric in METRICS.items() if not metric.half), key=lambda name: name != "balanced"
        )
        groups = None if scores.groups is None else len(np.unique(scores.groups))
        metrics = {name: measured([scores], name) for name in names}
        return cls(len(scores.labels), groups, metrics, _classes(scores), scores)

    def to_dict(self) -> dict[str, Any]:
        """As JSON would hold it."""
        return {
            "format": JSON_FORMAT,
            "images": self.images,
            "groups": self.groups,
            **{name: _as_dict(found) for name, found in self.metrics.items()},
            "classes": [
                {"class": one.name, "training_images": one.training_images, "images": one.images}
                | {"accuracy": _as_dict(one.accuracy), "mistaken_for": one.mistaken_for}
                for one in self.classes
            ],
        }

    def blocks(self) -> list[str | Table]:
        return [self._metric_table(), "", self._class_table() or ""]

    def _metric_table(self) -> Table:
        rows = []
        for name, found in self.metrics.items():
            if found:
                metric = METRICS[name]
                value, *bounds = (
                    f"{x:.{2 if metric.unit == 'percent' else 4}f}" for x in (found.value, *(found.ci95 or ()))
                )
                unit = metric.unit + ", lower is better" * (not metric.higher_is_better)
                rows.append([metric.label, value, " to ".join(bounds) or None, unit])
        columns: dict[str, Kind] = {"Metric": "text", "Value": "figure", "95% interval": "figure", "Unit": "text"}
        title = counted(self.images, "image") + (f" in {counted(self.groups, 'group')}" if self.groups else "")
        caption = "The intervals cover the draw of the images, and not the noise of training again."
        return Table("metrics", title, caption, columns, rows)

    def _class_table(self) -> Table | None:
        tested = sorted(((one.accuracy, one) for one in self.classes if one.accuracy), key=lambda pair: pair[0].value)
        rows = [
            [one.name, one.training_images, one.images, accuracy.value, accuracy.ci95, one.mistaken_for]
            for accuracy, one in tested[:_CLASSES_PRINTED]
        ]
        columns: dict[str, Kind] = {
            "Class": "text", "Training images": "count", "Images": "count", "Accuracy": "score",
            "95% interval": "range", "Mistaken for": "text",
        }  # fmt: skip
        caption = f"These are {len(rows)} of {len(tested):,} classes." * (len(rows) < len(tested))
        return filled_table("classes", "The classes, from the least accurate", caption, columns, rows, digits=1)


def _as_dict(found: Measured | None) -> dict[str, Any] | None:
    return {"value": found.value, "ci95": list(found.ci95) if found.ci95 else None} if found else None


def _classes(scores: Scores) -> list[ClassResult]:
    members, found = class_members(scores.labels), []
    known = scores.class_names or scores.class_counts is not None or scores.answers.rank is not None
    for label in range(scores.classes) if known else members:
        count = None if scores.class_counts is None else int(scores.class_counts[label])
        if label not in members:
            found.append(ClassResult(scores.class_name(label), count, 0, None, None))
            continue
        own = scores.without_logits(members[label])
        others, times = np.unique(own.predictions[own.predictions != label], return_counts=True)
        mistake = scores.class_name(int(others[times.argmax()])) if len(others) else None
        found.append(ClassResult(scores.class_name(label), count, len(own.labels), measured([own], "top1"), mistake))
    return found

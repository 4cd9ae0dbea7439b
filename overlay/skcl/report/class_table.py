"""One row a class: its training images, its accuracy, and what it is mistaken for."""

from collections import Counter, defaultdict
from statistics import fmean

import numpy as np

from skcl.comparison.groups import Group
from skcl.comparison.results import Arm
from skcl.output.table import Kind, Table, filled_table
from skcl.runs.folder import Predictions
from skcl.scoring.metrics import class_accuracies

_MISTAKES_SHOWN = 3


def class_accuracy(arm: Arm) -> np.ndarray | None:
    """float [C] after the last epoch, averaged over seeds. NaN without test images, and None without predictions."""
    if not (arm.config and (stored := _stored(arm))):
        return None
    classes = len(arm.config.data.class_names)
    return np.mean([class_accuracies(one.labels, one.predictions, classes) for one in stored], axis=0)


def class_sizes(arm: Arm) -> np.ndarray:
    """float [C]: training images, averaged over seeds, since each may have drawn its own long tail."""
    return np.mean([run.config.data.class_counts for run in arm.runs.values() if run.config], axis=0)


def class_table(group: Group, name: str) -> Table | None:
    """For the group's leading variant, beside the baseline's accuracy. The largest class comes first."""
    arms = [arm for arm in group.finished if _stored(arm)]
    leader = max(arms, key=lambda arm: (not arm.used_half_b, fmean(arm.values(group.metric) or [-1])), default=None)
    if leader is None or leader.config is None or (accuracy := class_accuracy(leader)) is None:
        return None
    baseline = class_accuracy(group.baseline) if group.baseline and group.baseline is not leader else None
    names, sizes = leader.config.data.class_names, class_sizes(leader)
    images = np.bincount(_stored(leader)[0].labels, minlength=len(names))
    mistakes = _mistakes(leader)
    rows = []
    for label in np.argsort(-sizes, kind="stable").tolist():
        scores = [None if side is None or not images[label] else side[label] for side in (accuracy, baseline)]
        taken_for = ", ".join(f"{names[other]} ({percent:.0f}%)" for other, percent in mistakes.get(label, ()))
        rows.append([names[label], round(sizes[label]), int(images[label]), *scores, taken_for or None])
    columns: dict[str, Kind] = {
        "Class": "text", "Training images": "count", "Test images": "count", "Accuracy": "score",
        "Baseline": "score", "Mistaken for": "text",
    }  # fmt: skip
    caption = (
        f"{group.title}. Accuracy in percent after the last epoch, averaged over seeds. Each mistake is a share of "
        "the class's test images. One class's figure is noisy: skcl compare says which differences are beyond noise."
    )
    return filled_table(f"{name}-classes", f"Each class, with {leader.label}", caption, columns, rows)


def _stored(arm: Arm) -> list[Predictions]:
    return [run.predictions for run in arm.runs.values() if run.predictions]


def _mistakes(arm: Arm) -> dict[int, list[tuple[int, float]]]:
    """The classes that each class is most often taken for, with the percentage of its images."""
    labels = np.concatenate([one.labels for one in _stored(arm)])
    predicted = np.concatenate([one.predictions for one in _stored(arm)])
    wrong, totals = labels != predicted, np.bincount(labels)
    pairs = Counter(zip(labels[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    found: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for (label, other), count in sorted(pairs.items(), key=lambda item: (-item[1], item[0])):
        if len(found[label]) < _MISTAKES_SHOWN:
            found[label].append((other, 100 * count / totals[label]))
    return found

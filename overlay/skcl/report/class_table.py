"""One row a class: its training images, its accuracy, and what it is mistaken for."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from skcl.comparison.groups import Group
from skcl.comparison.results import Arm
from skcl.output.table import Kind, Table, filled_table
from skcl.scoring.alignment import OtherImages, aligned
from skcl.scoring.metrics import class_accuracies
from skcl.scoring.scores import Scores

_MISTAKES_SHOWN = 3


def class_accuracy(scores: Sequence[Scores]) -> np.ndarray:
    """float [C], averaged over seeds whose scores are in one order. NaN for a class without test images."""
    return np.mean([class_accuracies(one.labels, one.predictions, one.classes) for one in scores], axis=0)


def class_sizes(scores: Sequence[Scores]) -> np.ndarray | None:
    """float [C]: training images, averaged over seeds, since each may have drawn its own long tail."""
    counts = [one.class_counts for one in scores if one.class_counts is not None]
    return np.mean(counts, axis=0) if counts else None


def aligned_scores(*arms: Arm) -> list[Scores]:
    """These arms' test scores, one arm after another and in one order. Empty if they are not of the same images."""
    scores = [one for arm in arms for one in arm.scores()]
    try:
        return aligned(scores) if scores else []
    except OtherImages:
        return []


def class_table(group: Group, name: str) -> Table | None:
    """For the group's leading variant, beside the baseline or else the runner-up. The largest class comes first."""
    if (leader := group.leader) is None:
        return None
    rival = next((arm for arm in group.finished if arm is not leader), None)
    both = aligned_scores(leader, rival) if rival else []
    rival_title = "Baseline" if rival is group.baseline else "Runner-up"
    seeds = len(leader.scores())
    if not (scores := both[:seeds] or aligned_scores(leader)):
        return None
    first, accuracy, baseline = (
        scores[0],
        class_accuracy(scores),
        class_accuracy(both[seeds:]) if both[seeds:] else None,
    )
    sizes, images = class_sizes(scores), np.bincount(first.labels, minlength=first.classes)
    mistakes = _mistakes(scores)
    rows = []
    for label in np.argsort(-(images if sizes is None else sizes), kind="stable").tolist():
        figures = [None if side is None or not images[label] else side[label] for side in (accuracy, baseline)]
        taken_for = ", ".join(
            f"{first.class_name(other)} ({percent:.0f}%)" for other, percent in mistakes.get(label, ())
        )
        size = None if sizes is None else round(sizes[label])
        rows.append([first.class_name(label), size, int(images[label]), *figures, taken_for or None])
    columns: dict[str, Kind] = {
        "Class": "text", "Training images": "count", "Test images": "count", "Accuracy": "score",
        rival_title: "score", "Mistaken for": "text",
    }  # fmt: skip
    caption = (
        f"{group.title}. Accuracy in percent of the weights that were kept, averaged over seeds. Each mistake is a "
        "share of the class's test images. One class's figure is noisy: skcl compare says which differences are beyond "
        "noise."
    )
    title = f"Each class, with {leader.label}" + (f" beside {rival.label}" if rival and baseline is not None else "")
    return filled_table(f"{name}-classes", title, caption, columns, rows)


def _mistakes(scores: Sequence[Scores]) -> dict[int, list[tuple[int, float]]]:
    """The classes that each class is most often taken for, with the percentage of its images."""
    labels = np.concatenate([one.labels for one in scores])
    predicted = np.concatenate([one.predictions for one in scores])
    wrong, totals = labels != predicted, np.bincount(labels)
    pairs = Counter(zip(labels[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    found: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for (label, other), count in sorted(pairs.items(), key=lambda item: (-item[1], item[0])):
        if len(found[label]) < _MISTAKES_SHOWN:
            found[label].append((other, 100 * count / totals[label]))
    return found

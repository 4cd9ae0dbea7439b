"""What the model's page says, in plain words, and which images it shows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np

from skcl.comparison.evaluation import ClassResult, EvaluationResult
from skcl.output.table import Kind, Table, filled_table
from skcl.output.text import counted
from skcl.report.chart import Chart, ChartRow
from skcl.scoring.images import Bounds, Measured, measured
from skcl.scoring.scores import Scores
from skcl.scoring.shots import FEW_BELOW, MANY_ABOVE

# A class below this accuracy, or below the model's own, can gain from more photographs.
GOOD_ENOUGH = 90
# With fewer images, even a class without a mistake may be wrong a third of the time.
_ENOUGH_TO_TELL = 10
_RAREST_SHARE = 0.25
_MOST_CLASSES, _MOST_PAIRS = 300, 15

# The positions of the images of each pair of a label and another prediction.
Confusions = dict[tuple[int, int], list[int]]


class _Percentages(Chart):
    @property
    def limits(self) -> Bounds:
        return 0, 100


@dataclass(frozen=True)
class RareClasses:
    """`label` says which they are."""

    label: str
    accuracy: Measured


def rare_classes(scores: Scores, evaluation: EvaluationResult) -> RareClasses | None:
    """The Few group, or the rarest quarter where that has all classes or none. None if no class is rarer."""
    if scores.class_counts is None:
        return None
    counts = scores.class_counts[np.unique(scores.labels)]
    if (few := evaluation.metrics["few"]) and counts.max() >= FEW_BELOW:
        classes = counted(int((counts < FEW_BELOW).sum()), "class", "classes")
        return RareClasses(f"the {classes} with fewer than {FEW_BELOW} training images", few)
    if not len(rarer := counts[counts < counts.max()]):
        return None
    most = min(int(rarer.max()), int(np.quantile(counts, _RAREST_SHARE, method="lower")))
    accuracy = measured([scores.without_logits(scores.class_counts[scores.labels] <= most)], "balanced")
    classes = counted(int((counts <= most).sum()), "class", "classes")
    assert accuracy
    return RareClasses(f"the {classes} with at most {counted(most, 'training image')}", accuracy)


def percent(value: float) -> str:
    """Never 100 for a model that made a mistake, nor 0 for one that was right once."""
    return f"{value:.0f}" if value in (0, 100) or 1 <= value <= 99 else f"{min(99.9, max(0.1, value)):.1f}"


def with_range(found: Measured) -> str:
    likely = " to ".join(f"{percent(bound)}%" for bound in found.ci95 or ())
    return f"{percent(found.value)}% of the time" + (f" (likely {likely})" if likely else "")


def accuracy_chart(evaluation: EvaluationResult, rare: RareClasses | None) -> Chart:
    figures = {
        "The average class": evaluation.metrics["balanced"],
        "The average rare class": rare and rare.accuracy,
        "The average image": evaluation.metrics["top1"],
    }
    rows = [
        ChartRow(
            label,
            found.value,
            "score",
            f"{percent(found.value)}%",
            " to ".join(map(percent, found.ci95 or ())),
            found.ci95,
        )
        for label, found in figures.items()
        if found
    ]
    caption = (
        "The average class is the balanced accuracy, in which every class counts the same. The average image is top-1, "
        "in which common classes count more. Each bar is a 95% interval: how far the figure could move on other images "
        "of the same kind. It does not cover another camera, place or season."
    )
    return _Percentages("accuracy", "How often it is right", caption, "Right answers, in percent", rows, False)


def confidence_sentence(scores: Scores) -> str:
    if (confidence := scores.answers.confidence) is None:
        return ""
    claimed, right = 100 * float(confidence.mean()), 100 * float((scores.predictions == scores.labels).mean())
    return f"Its confidence is {percent(claimed)}% on average, and {percent(right)}% of its answers are right."


def weak_classes(evaluation: EvaluationResult) -> list[ClassResult]:
    """From the least accurate, and of two alike from the one with more images to show it."""
    overall = evaluation.metrics["balanced"]
    bar = max(GOOD_ENOUGH, overall.value if overall else 0)
    return [one for one in _by_accuracy(evaluation) if one.accuracy and one.accuracy.value < bar]


def has_many(one: ClassResult) -> bool:
    """More photographs are not the first remedy for such a class."""
    return (one.training_images or 0) > MANY_ABOVE


def uncertain_classes(evaluation: EvaluationResult) -> list[ClassResult]:
    """Those that look good, on too few images to tell."""
    weak = {one.name for one in weak_classes(evaluation)}
    found = [one for one in evaluation.classes if 0 < one.images < _ENOUGH_TO_TELL and one.name not in weak]
    return sorted(found, key=lambda one: one.images)


def class_table(classes: list[ClassResult], most: int) -> Table | None:
    columns: dict[str, Kind] = {
        "Class": "text", "Training images": "count", "Right": "figure", "Accuracy, %": "score",
        "Likely range": "range", "Most often taken for": "text",
    }  # fmt: skip
    rows = [
        [
            one.name,
            one.training_images,
            f"{round(one.images * accuracy.value / 100):,} of {one.images:,}",
            accuracy.value,
            accuracy.ci95,
            one.mistaken_for,
        ]
        for one in classes[:most]
        if (accuracy := one.accuracy)
    ]
    caption = f"These are the {most} least accurate of {len(classes):,} classes." * (len(classes) > most)
    return filled_table("classes", "", caption, columns, rows, digits=0)


def every_class_table(evaluation: EvaluationResult) -> Table | None:
    return class_table(_by_accuracy(evaluation), _MOST_CLASSES)


def _by_accuracy(evaluation: EvaluationResult) -> list[ClassResult]:
    scored = [(one.accuracy.value, -one.images, at) for at, one in enumerate(evaluation.classes) if one.accuracy]
    return [evaluation.classes[at] for *_, at in sorted(scored)]


def confusions_of(scores: Scores) -> Confusions:
    """From the most frequent pair, and within each from the most confident mistake."""
    wrong, found = np.flatnonzero(scores.predictions != scores.labels), defaultdict(list)
    if (confidence := scores.answers.confidence) is not None:
        wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    for index in wrong.tolist():
        found[int(scores.labels[index]), int(scores.predictions[index])].append(index)
    return dict(sorted(found.items(), key=lambda pair: -len(pair[1])))


def confusion_table(scores: Scores, confusions: Confusions) -> Table | None:
    columns: dict[str, Kind] = {
        "An image of": "text",
        "Is taken for": "text",
        "Times": "figure",
        "The reverse": "figure",
    }
    sizes = np.bincount(scores.labels, minlength=scores.classes)

    def times(label: int, prediction: int) -> str | None:
        return f"{len(confusions.get((label, prediction), ())):,} of {sizes[label]:,}" if sizes[label] else None

    rows = [
        [*map(scores.class_name, pair), times(*pair), times(*pair[::-1])] for pair in islice(confusions, _MOST_PAIRS)
    ]
    caption = f"These are the {len(rows)} most frequent of {len(confusions):,} mix-ups." * (len(confusions) > len(rows))
    return filled_table("confusions", "", caption, columns, rows)


def mistakes_to_show(confusions: Confusions, most: int) -> list[int]:
    """Pair by pair. The frequent pairs take turns, so that no one of them fills the page."""
    pairs = list(confusions.values())

    def in_turns(pairs: list[list[int]]) -> Iterator[int]:
        return (index for turn in zip_longest(*pairs) for index in turn if index is not None)

    chosen = set(islice(in_turns(pairs[:_MOST_PAIRS]), most))
    chosen |= set(islice(in_turns(pairs[_MOST_PAIRS:]), most - len(chosen)))
    return [index for pair in pairs for index in pair if index in chosen]

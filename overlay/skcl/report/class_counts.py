"""A data set's classes with their counts, and the figure of its tail."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from skcl.data.dataset import Dataset
from skcl.output.plot import BLUE, GREEN, ORANGE, Plot, plot, plot_label
from skcl.scoring.shots import GROUPS, class_groups

_MOST_NAMED = 100


@dataclass(frozen=True)
class ClassCount:
    """`group` is many, medium or few. `images` has a count for each split."""

    name: str
    superclass: str | None
    group: str
    images: dict[str, int]


def count_classes(dataset: Dataset) -> list[ClassCount]:
    """The class with the most training images comes first."""
    names, groups = dataset.class_names, class_groups(dataset.class_counts)
    counts = {role: np.bincount(split.labels, minlength=len(names)) for role, split in dataset.splits.items()}
    return [
        ClassCount(
            names[label],
            dataset.superclasses[label] if dataset.superclasses else None,
            next(group for group, members in groups.items() if members[label]),
            {role: int(images[label]) for role, images in counts.items()},
        )
        for label in np.argsort(-dataset.class_counts, kind="stable")
    ]


def count_figure(name: str, classes: list[ClassCount]) -> Plot:
    """`name` is the data set's."""
    title, is_named = f"{plot_label(name)}: training images in each class", len(classes) <= _MOST_NAMED

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for group, colour in zip(GROUPS, (BLUE, GREEN, ORANGE), strict=True):
            if ranks := [rank for rank, row in enumerate(classes, start=1) if row.group == group]:
                counts = [classes[rank - 1].images["train"] for rank in ranks]
                if is_named:
                    axes.bar(ranks, counts, color=colour, label=group.title())
                else:
                    axes.stairs(
                        counts, np.arange(ranks[0] - 0.5, ranks[-1] + 1), fill=True, color=colour, label=group.title()
                    )
        if is_named:
            axes.set_xticks(range(1, len(classes) + 1), [plot_label(row.name) for row in classes], rotation=90, size=7)
        else:
            axes.set_xlabel("Classes, from the largest")
        axes.set(title=title, ylabel="Training images", xlim=(0, len(classes) + 1))
        axes.legend()

    inches = (max(5, 0.13 * len(classes)), 5.5) if is_named else (7, 3.5)
    return plot("class_counts", title, "", inches, draw)

"""`skcl.Scores`: a model's answers to a set of labelled images."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skcl.errors import UserError
from skcl.scoring.answers import Answers
from skcl.scoring.inputs import as_array, checked_logits, class_numbers, is_text, one_each, whole_numbers


class Scores:
    """A model's answers to N labelled images in C classes. Every metric, interval and verdict is a function of these.

    Each argument is an array, a list or a tensor, and is copied.

    Args:
        logits: Logits or probabilities [N, C], or only the predicted classes [N].
        labels: The true classes [N], by number or by name.
        class_names: [C], in the order of the logits.
        class_counts: Each class's training images [C], for Many, Medium and Few.
        names: The images' names [N], by which another model's answers in another order are matched.
        groups: [N]. Images of one group, such as a patient's, count as one draw in every interval.
        in_half_b: bool [N], the half of a test set that may be used for choices.
        compute_logits: Makes the logits on demand, for a run with too many classes to store them.
    """

    def __init__(
        self,
        logits: Any,
        labels: Any,
        *,
        class_names: Sequence[str] | None = None,
        class_counts: Any = None,
        names: Any = None,
        groups: Any = None,
        in_half_b: Any = None,
        compute_logits: Callable[[], np.ndarray] | None = None,
    ) -> None:
        given = logits.predictions if isinstance(logits, Answers) else as_array(logits, "logits")
        if given.ndim not in (1, 2) or not len(given):
            raise UserError(
                f"logits has the shape {list(given.shape)}. Give [images, classes], or the predicted classes [images]."
            )
        images = len(given)
        labels = one_each(labels, "labels", images, "rows of logits")
        if class_names is None and class_counts is None and given.ndim == 1 and is_text(given) and is_text(labels):
            class_names = np.union1d(labels.astype(str), given.astype(str)).tolist()
        classes = given.shape[1] if given.ndim == 2 else None

        self.class_names: tuple[str, ...] | None = None
        if class_names is not None:
            listed = as_array(class_names, "class_names")
            classes = classes or listed.size
            self.class_names = tuple(one_each(listed, "class_names", classes, "classes").astype(str).tolist())
            if len(set(self.class_names)) < classes:
                raise UserError("class_names holds a name twice. Give each class its own.")
        self.class_counts: np.ndarray | None = None
        if class_counts is not None:
            counts = as_array(class_counts, "class_counts")
            classes = classes or counts.size
            counts = one_each(counts, "class_counts", classes, "classes")
            self.class_counts = whole_numbers(counts, "class_counts", "numbers of training images")

        checked = checked_logits(given) if given.ndim == 2 else None
        self.labels = class_numbers(labels, "labels", self.class_names, classes)
        if isinstance(logits, Answers):
            self.answers = logits
        elif checked is not None:
            self.answers = Answers.from_logits(checked, self.labels)
        else:
            self.answers = Answers(class_numbers(given, "logits of the shape [N]", self.class_names, classes))
        self.classes: int = classes or int(max(self.labels.max(), self.predictions.max())) + 1

        self.names = None if names is None else one_each(names, "names", images, "images").astype(str, copy=False)
        self.groups = None if groups is None else one_each(groups, "groups", images, "images")
        self.in_half_b = None if in_half_b is None else one_each(in_half_b, "in_half_b", images, "images")
        if self.in_half_b is not None and self.in_half_b.dtype != bool:
            raise UserError(f"in_half_b must hold True or False; got values of the type {self.in_half_b.dtype}.")
        self._compute_logits = compute_logits

    def __repr__(self) -> str:
        kind = "predictions" if self.answers.rank is None else "logits"
        return f"<Scores: {kind} for {len(self.labels):,} images in {self.classes:,} classes>"

    @property
    def predictions(self) -> np.ndarray:
        """int [N]."""
        return self.answers.predictions

    @property
    def logits(self) -> np.ndarray | None:
        """float [N, C], or None where only predictions are known."""
        if self.answers.logits is None and self._compute_logits:
            self.answers = Answers.from_logits(self._compute_logits(), self.labels)
        return self.answers.logits

    def class_name(self, label: int) -> str:
        """A class without a name goes by its number."""
        return self.class_names[label] if self.class_names else str(label)

    def without_logits(self, images: np.ndarray | slice | None = None) -> "Scores":
        """What the metrics need of these images, in this order. The default is all of them."""
        kept, images = copy.copy(self), slice(None) if images is None else images
        answers = replace(self.answers, logits=None).arrays()
        kept.answers, kept._compute_logits = Answers(**{name: part[images] for name, part in answers.items()}), None
        for name in ("labels", "names", "groups", "in_half_b"):
            setattr(kept, name, None if (values := getattr(self, name)) is None else values[images])
        return kept

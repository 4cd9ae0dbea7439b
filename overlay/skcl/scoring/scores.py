"""`skcl.Scores`: a model's answers to a set of labelled images."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skcl.scoring.answers import Answers


class Scores:
    """A model's answers to N labelled images in C classes. Every metric, interval and verdict is a function of these.

    `logits` is [N, C], or the predicted classes [N]. `labels` is [N]. The rest is given where it is known:
    the classes' names and training images [C], the images' names and groups [N], and the test set's half B [N].

    A run with many classes does not store its logits, and gives `compute_logits` to make them on demand.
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
        self.labels = np.asarray(labels)
        if isinstance(logits, Answers):
            self.answers = logits
        else:
            given = np.asarray(logits)
            self.answers = Answers(given) if given.ndim == 1 else Answers.from_logits(given, self.labels)
        self.class_names = None if class_names is None else tuple(class_names)
        self.class_counts, self.names, self.groups, self.in_half_b = (
            None if values is None else np.asarray(values) for values in (class_counts, names, groups, in_half_b)
        )
        self._compute_logits = compute_logits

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

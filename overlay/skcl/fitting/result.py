"""What a fit has found out about its model."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skcl.comparison.evaluation import EvaluationResult
from skcl.errors import listing
from skcl.fitting.cross_validation import Contender, CrossValidation
from skcl.output.printed import Printed
from skcl.output.table import Kind, Table
from skcl.output.text import counted
from skcl.scoring.calibration import ERROR_RATE, Threshold
from skcl.scoring.images import Measured
from skcl.scoring.metrics import METRICS
from skcl.scoring.scores import Scores


@dataclass(frozen=True)
class Tried:
    """A candidate's cross-validated figures. The best of several is too good, so they serve only to compare."""

    backbone: str
    method: str
    balanced: float
    loss: float

    @classmethod
    def of(cls, contender: Contender, labels: np.ndarray) -> "Tried":
        config, balanced = contender.candidate.config, METRICS["balanced"].value(Scores(contender.logits, labels))
        assert config.backbone and balanced is not None
        return cls(config.backbone.name, config.name, balanced, contender.loss)


@dataclass(frozen=True, repr=False)
class FitResult(Printed):
    """The model was trained on `images` images. `estimate` is of their out-of-fold `scores`.

    `unscored` names the classes that those leave out, and `suspects` are the positions in them of the doubtful labels,
    from the worst. `apart` has the model's figures on the data's own validation and test images, which it was not
    trained on.
    """

    images: int
    estimate: EvaluationResult
    unscored: Sequence[str]
    suspects: Sequence[int]
    tried: Sequence[Tried]
    chosen: Tried
    unsure: Threshold
    apart: Mapping[str, EvaluationResult]
    warnings: Sequence[str]

    @property
    def scores(self) -> Scores:
        return self.estimate.scores

    def to_dict(self) -> dict[str, Any]:
        """As JSON would hold it."""
        threshold = self.unsure.confidence if np.isfinite(self.unsure.confidence) else None
        return self.estimate.to_dict() | {
            "images": self.images,
            "scored_images": self.estimate.images,
            "unscored_classes": list(self.unscored),
            "backbone": self.chosen.backbone,
            "method": self.chosen.method,
            "candidates": [vars(one).copy() for one in self.tried],
            "unsure": {"error_rate": ERROR_RATE, "below": threshold, "share": self.unsure.unsure_share},
            **{role: self.apart[role].to_dict() if role in self.apart else None for role in ("validation", "test")},
            "warnings": list(self.warnings),
        }

    def on_other_images(self) -> list[str]:
        return [
            f"Balanced accuracy on the {counted(found.images, f'{role} image')}, which it was not trained on: "
            f"{_balanced(found)}."
            for role, found in self.apart.items()
        ]

    def blocks(self) -> list[str | Table]:
        columns: dict[str, Kind] = {"Backbone": "text", "Method": "text", "Balanced": "score", "Loss": "ratio"}
        rows = [list(vars(one).values()) for one in self.tried]
        blocks: list[str | Table] = [
            Table("candidates", "The candidates, of which the lowest loss wins", "", columns, rows, digits=1),
            "",
            f"The model is {self.chosen.method} on {self.chosen.backbone}, trained on all {self.images:,} images of "
            f"{self.scores.classes:,} classes.",
            f"Balanced accuracy to expect on new images like these: {_balanced(self.estimate)}.",
        ]
        if self.unscored:
            cause = "they have one image" + " or one group of images" * bool(self.estimate.groups)
            blocks.append(
                f"That leaves out these classes, since {cause}: {listing(self.unscored, len(self.unscored))}."
            )
        blocks += self.on_other_images()
        promise = f"that at most {ERROR_RATE:.0%} of the sure answers are wrong"
        if np.isfinite(self.unsure.confidence):
            return [
                *blocks,
                f"Answers with a confidence under {self.unsure.confidence:.2f} are marked unsure "
                f"({self.unsure.unsure_share:.0%} of them), so {promise}.",
            ]
        return [*blocks, f"Every answer is marked unsure, since these images cannot show {promise}."]


def estimate_of(found: CrossValidation, scores: Scores) -> EvaluationResult:
    """The metrics of the out-of-fold `scores`, with intervals that allow for the images that each fold lacked.

    The final model has a fifth more to learn from, which matters most to a class of two or three images. It gains
    about what the folds' models lose when one more fifth is taken away, so each interval reaches that much further.
    """
    paired = copy.copy(scores)
    paired.groups = _pairs_joined(scores.labels, scores.groups)
    groups = None if scores.groups is None else len(np.unique(scores.groups))
    result = replace(EvaluationResult.of(paired), groups=groups)
    with_less = [Scores(answers, scores.labels, class_counts=scores.class_counts) for answers in found.with_less]

    def widened(name: str, measured: Measured | None) -> Measured | None:
        if not (measured and measured.ci95 and METRICS[name].is_accuracy):
            return measured
        gain = measured.value - float(np.mean([METRICS[name].value(one) or 0 for one in with_less]))
        return replace(measured, ci95=(measured.ci95[0], min(100.0, measured.ci95[1] + max(0.0, gain))))

    return replace(result, metrics={name: widened(name, one) for name, one in result.metrics.items()})


def _pairs_joined(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The groups [N], in which a class of only two is one draw, unless it shares them with another class.

    Each of the two is scored by its likeness to the other, so they tend to be both right or both wrong.
    """
    groups = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    classes, members = np.unique([labels, groups], axis=1)
    is_pair = (np.bincount(classes) == 2) & (np.bincount(classes, np.bincount(members)[members]) == 2)
    return np.where(is_pair[labels], -1 - labels, groups)


def _balanced(result: EvaluationResult) -> str:
    found = result.metrics["balanced"]
    assert found and found.ci95
    return f"{found.value:.1f} (95% interval: {found.ci95[0]:.1f} to {found.ci95[1]:.1f})"

"""`skcl.evaluate`."""

import os
from pathlib import Path

from skcl.api.messages import naming_arguments
from skcl.comparison.evaluation import EvaluationResult
from skcl.errors import UserError, unknown
from skcl.runs.folder import Split, find_one_run
from skcl.scoring.scores import Scores


@naming_arguments
def evaluate(scores: Scores | str | os.PathLike[str], split: Split = "test") -> EvaluationResult:
    """Each metric of one model with its 95% interval over images, and each class's accuracy.

    Args:
        scores: Anybody's `Scores`, or a run or its folder, which gives those of the weights that it keeps.
        split: A run's test or validation images.
    """
    if not isinstance(split, str):
        raise UserError("split must be 'test' or 'validation'. For arrays, give skcl.Scores(logits, labels).")
    if split not in ("test", "validation"):
        raise unknown("split", split, ("test", "validation"))
    if isinstance(scores, str | os.PathLike):
        scores = find_one_run(Path(scores).expanduser()).scores(split)
    if not isinstance(scores, Scores):
        raise UserError(f"scores must be one run, or skcl.Scores(logits, labels); got {type(scores).__name__}.")
    return EvaluationResult.of(scores)

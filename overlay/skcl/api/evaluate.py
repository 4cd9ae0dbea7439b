"""`skcl.evaluate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skcl.api.messages import naming_arguments
from skcl.comparison.evaluation import EvaluationResult
from skcl.errors import UserError, unknown
from skcl.runs.folder import Split, find_one_run
from skcl.scoring.scores import Scores

if TYPE_CHECKING:
    from skcl.data.arrays import Data
    from skcl.data.spec import DataSpec
    from skcl.inference.model import Model


@naming_arguments
def evaluate(
    model: "Scores | Model | str | os.PathLike[str]",
    data: "str | os.PathLike[str] | Data | DataSpec | None" = None,
    *,
    split: Split = "test",
    **options: Any,
) -> EvaluationResult:
    """Each metric of one model with its 95% interval over images, and each class's accuracy.

    The result can be a side of `skcl.compare`.

    Args:
        model: Anybody's `Scores`, or a run or its folder. With `data`, also an export or what `skcl.load` gives.
        data: New labelled images: a folder or `skcl.Data`. If they have test images, only those are scored. Classes
            are matched by name, and the result's `notes` name those that either side lacks.
        split: Without `data`, the run's own test or validation images, as the weights that it keeps scored them.
        options: With `data`: `out`, a folder for the page and the scores; `method`, as in `skcl.load`; `device`; and
            data options, such as `classes="leaf"`.
    """
    if split not in ("test", "validation"):
        raise unknown("split", str(split), ("test", "validation"))
    if data is not None:
        if not isinstance(model, os.PathLike | str) and not hasattr(model, "in_batches"):
            raise UserError(
                f"With data, model must be a run, an export or what skcl.load gives; got {type(model).__name__}. "
                "For arrays, give skcl.Scores(logits, labels) alone."
            )
        if split != "test":
            raise UserError("split chooses among a run's own images. With data, name the folder that is to be scored.")

        from skcl.api.evaluate_model import evaluate_model

        return evaluate_model(model, data, **options)  # type: ignore[arg-type]
    if options:
        raise UserError(f"{next(iter(options))} needs new images: skcl.evaluate(model, folder, ...).")
    if isinstance(model, str | os.PathLike):
        run = find_one_run(Path(model).expanduser())
        if not run.metrics_file.exists() and run.export_file.exists():
            raise UserError(f"{model} is an export, which keeps no scores. Give images: skcl.evaluate(model, folder).")
        model = run.scores(split)
    if not isinstance(model, Scores):
        raise UserError(
            f"Give one run, skcl.Scores(logits, labels), or a model and a folder; got {type(model).__name__}."
        )
    return EvaluationResult.of(model)

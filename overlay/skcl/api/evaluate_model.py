"""The part of `skcl.evaluate` that runs a model on new images, and so needs torch."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from skcl.api.load import load
from skcl.api.train import DATA_OPTIONS, Location, data_spec
from skcl.comparison.evaluation import EvaluationResult
from skcl.comparison.stored_evaluations import SCORES_FILE, evaluation_file
from skcl.data.arrays import Data
from skcl.data.spec import DataSpec
from skcl.errors import unknown
from skcl.inference.model import Model
from skcl.inference.new_images import score_new_images
from skcl.methods.base import Method
from skcl.output.folder import write_outputs
from skcl.output.table import Table
from skcl.plan.devices import choose_device
from skcl.report.model_page import MODEL_PAGE, check_page_folder, model_page
from skcl.runs.folder import find_one_run


@dataclass(frozen=True, repr=False)
class ModelEvaluation(EvaluationResult):
    """`ScoredImages` describes `unknown_classes` and `trained_on`. `page` is None unless one was asked for."""

    unknown_classes: Mapping[str, int]
    trained_on: int | None
    notes: Sequence[str]
    page: Path | None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "unknown_classes": dict(self.unknown_classes),
            "classes_without_images": [one.name for one in self.classes if not one.images],
            "trained_on": self.trained_on,
            "notes": list(self.notes),
            "page": self.page and str(self.page),
        }

    def blocks(self) -> list[str | Table]:
        page = [f"The mistakes are shown in {self.page}."] * bool(self.page)
        doubt = ["Whether the model was trained on any of these images is not known."] * (self.trained_on is None)
        return [*super().blocks(), "", *(f"Note: {note}" for note in (*self.notes, *doubt)), *page]


def evaluate_model(
    model: Model | Location,
    data: Location | Data | DataSpec,
    out: Location | None = None,
    method: str | type[Method] | None = None,
    device: str | torch.device | None = None,
    **options: Any,
) -> ModelEvaluation:
    """A model that is already loaded stays on its device, unless one is named."""
    if strange := [name for name in options if name not in DATA_OPTIONS]:
        raise unknown("argument", strange[0], ["out", "method", "device", *sorted(DATA_OPTIONS)])
    spec = data_spec(data, {key: os.fspath(x) if isinstance(x, os.PathLike) else x for key, x in options.items()})
    home = None if isinstance(model, Model) else find_one_run(Path(model).expanduser()).path
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_page_folder(folder, home)
    if not isinstance(model, Model):
        model = load(model, method).to(choose_device(device))
    elif device:
        model.to(choose_device(device))
    found = score_new_images(model, spec)
    plain = EvaluationResult.of(found.scores)
    if folder:
        page = model_page(
            found.scores,
            found.images.images if found.images.paths is None else found.images.paths,
            evaluation=plain,
            subject=f"{short_name(home) if home else model.config.name} on {short_name(Path(spec.source))}",
            notes=found.notes,
            pixel_max=found.decoding.pixel_max,
        )
        scores = evaluation_file(found.scores, model.config.seed)
        write_outputs(folder, "evaluate", {MODEL_PAGE: page, SCORES_FILE: scores})
    return ModelEvaluation(
        **vars(plain),
        unknown_classes=found.unknown_classes,
        trained_on=found.trained_on,
        notes=found.notes,
        page=folder and folder / MODEL_PAGE,
    )


def short_name(folder: Path) -> str:
    """Its last part, or for a run's `seed0`, with the variant and the recipe above it."""
    parts = folder.expanduser().resolve().parts[1:]
    return "-".join(parts[-3:] if parts and re.fullmatch(r"seed\d+", parts[-1]) else parts[-1:])

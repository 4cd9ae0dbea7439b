"""`skcl.fit`: from photographs to a calibrated model, with an estimate of how good it is."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from skcl.api.messages import naming_arguments
from skcl.api.train import DATA_OPTIONS, Location, data_spec, listener_for
from skcl.data.arrays import Data
from skcl.data.dataset import Dataset
from skcl.data.spec import DataSpec
from skcl.errors import unknown
from skcl.fitting.cross_validation import scorable_rows
from skcl.fitting.features import encode_images
from skcl.fitting.final_model import FittedModel, fit_model
from skcl.fitting.model_folder import check_destination, check_writable, save_model
from skcl.fitting.result import FitResult
from skcl.output.folder import check_outputs, write_outputs
from skcl.plan.devices import choose_device
from skcl.plan.listener import Listener
from skcl.report.model_page import MODEL_PAGE, check_page_folder, model_page

BACKBONE = "google/siglip-base-patch16-224"


@naming_arguments
def fit(
    data: Location | Data | DataSpec,
    *,
    out: Location | None = None,
    page: Location | None = None,
    backbone: Location | Iterable[Location] | None = None,
    device: str | torch.device | None = None,
    progress: bool | Listener = True,
    **options: Any,
) -> FittedModel:
    """Cross-validate a few methods on a backbone's features, and train the best on every image.

    It gives what `skcl.load` does, with the estimate of its accuracy as `result`. Validation and test images that the
    data have themselves are scored, and never trained on.

    Args:
        data: A folder of images, or `skcl.Data`.
        out: The folder for the model. An earlier model there is replaced once the new one is whole.
        page: A folder for the page that shows the mistakes and the doubtful labels.
        backbone: A model's name or folder, or several to choose from.
        device: Where the features are computed.
        progress: Whether to print how the data were read, and what the features cost.
        options: Data options, such as `classes="leaf"`.
    """
    if strange := [name for name in options if name not in DATA_OPTIONS]:
        raise unknown("argument", strange[0], ["out", "page", "backbone", "device", "progress", *sorted(DATA_OPTIONS)])
    spec = data_spec(
        data, {key: os.fspath(one) if isinstance(one, os.PathLike) else one for key, one in options.items()}
    )
    named = [backbone] if isinstance(backbone, str | os.PathLike) else list(backbone or ())
    backbones = list(dict.fromkeys(os.fspath(one) for one in named)) or [BACKBONE]
    folder, page_folder = (None if path is None else Path(path).expanduser() for path in (out, page))
    if folder:
        check_destination(folder)
    if page_folder:
        check_page_folder(page_folder, folder)
        check_writable(page_folder, "--page")
        check_outputs(page_folder, "fit", [MODEL_PAGE], "--page")
    listener = listener_for(progress)
    encoded = encode_images(spec, backbones, choose_device(device), listener)
    model = fit_model(encoded, listener)
    if folder:
        save_model(model, folder)
    if page_folder:
        write_outputs(page_folder, "fit", {MODEL_PAGE: _page(model.result, encoded[0].experiment.dataset)})
    return model


def _page(result: FitResult, dataset: Dataset) -> bytes:
    train = dataset.train
    rows = scorable_rows(train.labels, train.groups)
    return model_page(
        result.scores,
        train.images[rows] if train.paths is None else train.paths[rows],
        suspects=result.suspects,
        evaluation=result.estimate,
        subject=f"{result.chosen.method} on {result.chosen.backbone}.",
        notes=[*result.on_other_images(), *result.warnings],
        pixel_max=dataset.spec.pixel_max,
    )

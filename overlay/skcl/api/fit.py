"""`skcl.fit`: from photographs to a calibrated model, with an estimate of how good it is."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from skcl.api.messages import naming_arguments
from skcl.api.train import DATA_OPTIONS, Location, data_spec, listener_for
from skcl.data.arrays import Data
from skcl.data.spec import DataSpec
from skcl.errors import unknown
from skcl.fitting.features import encode_images
from skcl.fitting.final_model import FittedModel, fit_model
from skcl.fitting.model_folder import check_destination, save_model
from skcl.plan.devices import choose_device
from skcl.plan.listener import Listener
from skcl.recipes import RECIPES


@naming_arguments
def fit(
    data: Location | Data | DataSpec,
    *,
    out: Location | None = None,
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
        backbone: A model's name or folder, or several to choose from.
        device: Where the features are computed.
        progress: Whether to print how the data were read, and what the features cost.
        options: Data options, such as `classes="leaf"`.
    """
    if strange := [name for name in options if name not in DATA_OPTIONS]:
        raise unknown("argument", strange[0], ["out", "backbone", "device", "progress", *sorted(DATA_OPTIONS)])
    spec = data_spec(
        data, {key: os.fspath(one) if isinstance(one, os.PathLike) else one for key, one in options.items()}
    )
    named = [backbone] if isinstance(backbone, str | os.PathLike) else list(backbone or ())
    backbones = list(dict.fromkeys(os.fspath(one) for one in named)) or [str(RECIPES["frozen"].backbone)]
    folder, listener = None if out is None else Path(out).expanduser(), listener_for(progress)
    if folder:
        check_destination(folder)
    model = fit_model(encode_images(spec, backbones, choose_device(device), listener), listener)
    if folder:
        save_model(model, folder)
    return model

"""`skcl.load`: a trained run of either engine, or an export, as an `nn.Module`."""

import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load as load_tensors
from torch import Tensor, nn

from skcl.data.pictures import Decoding, square_pixels
from skcl.errors import UserError
from skcl.graph.storage import load_graph
from skcl.inference.networks import new_method, new_network, new_task
from skcl.methods.base import Method
from skcl.methods.lookup import built_in, users_method
from skcl.model.backbones.families import Backbone, find_backbone
from skcl.model.network import Network
from skcl.model.upstream_weights import from_upstream
from skcl.runs.checkpoint import load_checkpoint, weights_of
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder, find_one_run

EXPORT_FORMAT = 1
EXPORT_FILE = "export.json"
_TRAINING_ONLY = ("projection_head.", "prototype_head.")


class Model(nn.Module):
    """Images [N, 3, S, S] from 0 to 255, as `preprocess` gives them, to a score for each of `class_names`.

    The softmax of the scores gives probabilities. `epoch` is the number of epochs that the weights were trained for.
    """

    def __init__(self, config: RunConfig, network: Network, method: Method | None, epoch: int) -> None:
        super().__init__()
        self.config, self.network, self.method, self.epoch = config, network, method, epoch
        self.class_names, self.image_size = list(config.data.class_names), config.data.image_size
        self.decoding = Decoding(self.image_size, config.data.options.get("pixel_max"))

    def preprocess(self, image: Image.Image) -> Tensor:
        """float [3, S, S], made as the test images were: upright, in RGB, the shorter side scaled, the centre kept."""
        return torch.tensor(square_pixels(image, self.decoding)[0]).permute(2, 0, 1).float()

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.network(self.network.encode(images))
        return outputs.logits if self.method is None else self.method.scores(outputs)


def load(path: str | os.PathLike[str], method: str | None = None, with_scores: bool = True) -> Model:
    """The latest weights of the run or export at `path`, on the CPU and in evaluation mode.

    Loading runs no code that a folder names. So where a method of your own gives the scores, name it again as
    `method`, FILE.py:CLASS; it must be the code that was trained.
    """
    folder = find_one_run(Path(path).expanduser())
    config = folder.config()
    scorer = _scorer(folder, config, method) if config.own_scores and with_scores else None
    if folder.checkpoint_file.exists() or not (folder.path / EXPORT_FILE).exists():
        checkpoint = load_checkpoint(folder)
        weights, method_weights = weights_of(checkpoint)
        weights, epoch = from_upstream(weights) if config.engine == "official" else weights, checkpoint["epoch"]
        if config.settings.backbone_weights == "frozen":
            weights = weights | {f"encoder.{key}": value for key, value in _frozen_backbone(config).items()}
    else:
        weights, method_weights, epoch = _read_export(folder)
    network = new_network(config, whole=True)
    if not config.own_scores:
        network.projection_head = network.prototype_head = None
        weights = {key: value for key, value in weights.items() if not key.startswith(_TRAINING_ONLY)}
    try:
        network.load_state_dict(weights)
        if scorer is not None:
            scorer.load_state_dict(method_weights)
    except RuntimeError as error:
        raise UserError(
            f"The weights in {folder.path} do not fit the network that its config describes. It was made with: "
            f"{', '.join(f'{name} {version}' for name, version in config.environment.items())}."
        ) from error
    return Model(config, network, scorer, epoch).eval()


@lru_cache(maxsize=2)
def _named_backbone(source: str, pretrained: bool, input_size: int | None) -> Backbone:
    return find_backbone(source, pretrained, input_size)


def outside_backbone(source: str, pretrained: bool, input_size: int | None) -> Backbone:
    """A name is loaded once for a whole study. A folder's files may change."""
    return (find_backbone if Path(source).expanduser().exists() else _named_backbone)(source, pretrained, input_size)


def _frozen_backbone(config: RunConfig) -> dict[str, Any]:
    """A frozen run keeps no copy of its backbone. An export does."""
    from skcl.inference.backbones import choose_backbone

    record = config.backbone
    assert record
    backbone = choose_backbone(record.source, True, record.input_size)
    if backbone is None or backbone.record.fingerprint != record.fingerprint:
        raise UserError(f"The weights of {record.source} have changed since this run was trained. Restore them.")
    return backbone.encoder.state_dict()


def _scorer(folder: RunFolder, config: RunConfig, reference: str | None) -> Method:
    if expected := config.code.get("method_source"):
        if reference is None:
            raise UserError(
                f"The scores of {folder.path} come from a method of your own, {config.variant}. Name its file again: "
                f"--method {config.method}, or skcl.load(..., method=...)."
            )
        code = users_method(reference, expected)
    else:
        code = built_in(config.method)
    graph = load_graph(folder.graph_file) if config.graph else None
    return new_method(code, new_task(config, graph, code.kind.Options().changed(config.options)))


def _read_export(folder: RunFolder) -> tuple[dict[str, Tensor], dict[str, Tensor], int]:
    try:
        manifest = json.loads((folder.path / EXPORT_FILE).read_bytes())
        if manifest["format"] > EXPORT_FORMAT:
            raise UserError(f"{folder.path} is in export format {manifest['format']}, from a newer skcl. Upgrade skcl.")
        content = folder.weights_file.read_bytes()
        if hashlib.sha256(content).hexdigest() != manifest["sha256"]:
            raise ValueError(f"{folder.weights_file.name} is not the file that was exported")
        epoch = manifest["epoch"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"The export in {folder.path} is damaged ({error}). Copy or export it again.") from error
    tensors = load_tensors(content)
    network, method = (
        {key.removeprefix(part): value for key, value in tensors.items() if key.startswith(part)}
        for part in ("network.", "method.")
    )
    return network, method, epoch

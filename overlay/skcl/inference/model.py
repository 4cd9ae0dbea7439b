"""A trained run of either engine, or an export, as an `nn.Module`."""

from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor, nn

from skcl.data.pictures import square_pixels
from skcl.inference.backbones import recorded_backbone
from skcl.inference.scorers import Scorer, stored_scorer
from skcl.inference.weights import Weights, below, stored_weights
from skcl.methods.base import Method
from skcl.model.network import Network
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.runs.migration.data import stored_decoding


class Model(nn.Module):
    """It maps images [N, 3, S, S] from 0 to 255, as `preprocess` gives them, to a score for each of `class_names`.

    The softmax of the scores gives probabilities. The weights are those of `epoch`, in a run of `epochs_done`.
    """

    def __init__(self, config: RunConfig, network: Network, scorer: Scorer, weights: Weights) -> None:
        super().__init__()
        self.config, self.network, self.scorer = config, network, scorer
        self.epoch, self.epochs_done = weights.epoch, weights.epochs_done
        self.class_names, self.image_size = list(config.data.class_names), config.data.image_size
        self.decoding = stored_decoding(config.data)

    @property
    def unfinished(self) -> str:
        """A sentence that says so, if the run has epochs left."""
        if self.epochs_done >= self.config.rows:
            return ""
        return f"The run is unfinished: these are its weights after epoch {self.epoch} of {self.config.rows}."

    def preprocess(self, image: Image.Image) -> Tensor:
        """float [3, S, S], made as the test images were: upright, in RGB, and framed as the backbone expects."""
        return torch.tensor(square_pixels(image, self.decoding)[0]).permute(2, 0, 1).float()

    def forward(self, images: Tensor) -> Tensor:
        return self.scorer(self.network(self.network.encode(images)))


def load_model(folder: RunFolder, method: str | type[Method] | None = None) -> Model:
    """On the CPU and in evaluation mode. `method` is the user's own, if that gives the scores."""
    config = folder.config()
    return model_of(folder, config, stored_weights(folder, config), method)


def model_of(folder: RunFolder, config: RunConfig, weights: Weights, method: str | type[Method] | None) -> Model:
    is_missing = config.settings.backbone_weights == "frozen" and not below(weights.network, "encoder")
    if is_missing and (frozen := recorded_backbone(config)):
        encoder = {f"encoder.{key}": value for key, value in frozen.encoder.state_dict().items()}
        config, weights = replace(config, backbone=frozen.record), replace(weights, network=weights.network | encoder)
    return Model(config, *stored_scorer(folder, config, weights, method), weights).eval()

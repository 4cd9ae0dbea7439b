"""A trained run of either engine, or an export, as an `nn.Module`."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from skcl.data.pictures import square_pixels
from skcl.errors import UserError
from skcl.inference.backbones import recorded_backbone
from skcl.inference.given_images import GivenImages
from skcl.inference.prediction import Prediction, Predictions, likeliest_classes
from skcl.inference.priors import Prior, expectation_for
from skcl.inference.scorers import Scorer, stored_scorer
from skcl.inference.weights import Weights, below, stored_weights
from skcl.methods.base import Method
from skcl.model.network import Network
from skcl.model.pixels import images_at_once
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.runs.migration.data import stored_decoding

# Images that were scaled to 1, or normalised with any backbone's mean and deviation, stay within this.
_SCALED_RANGE = 4


@contextmanager
def _naming_pixel_max() -> Iterator[None]:
    """In Python, the range of 16-bit images is given when the model is loaded."""
    try:
        yield
    except UserError as error:
        error.args = (re.sub(r"--pixel-max (\d+)", r"pixel_max=\1 to skcl.load", str(error)),)
        raise


class Model(nn.Module):
    """`predict` and `embed` take files and images of any size, and work on the device that the model is on.

    Called as a module, it maps images [N, 3, S, S] from 0 to 255, as `preprocess` gives them, to a score for each of
    `class_names`. The softmax of the scores gives probabilities. The weights are those of `epoch`, in a run of
    `epochs_done`.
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

    @_naming_pixel_max()
    def predict(
        self,
        images: Any,
        top: int = 1,
        *,
        prior: Prior | None = None,
        error_rate: float | None = None,
        skip_unreadable: bool = False,
    ) -> Predictions:
        """A `Prediction` for each image, with its `label` and `confidence`. A model from `skcl.fit` adds `unsure`.

        Args:
            images: A file, a folder, a PIL image, an array or a tensor, or several of them. Floats may go up to 1 or
                to 255, as in `skcl.Data`.
            top: How many classes to give for each image.
            prior: For a model from `skcl.fit`, how common the classes are among these images: `balanced` (the
                default), `training`, counts by class name, or a table of them.
            error_rate: For such a model, the share of the sure answers that may be wrong. The default is 0.05.
            skip_unreadable: An image that cannot be read gets an answer with only its `error`, and stops nothing.
        """
        if not isinstance(top, int | np.integer) or top < 1:
            raise UserError(f"top must be 1 or more; got {top!r}.")
        expected = expectation_for(self.scorer.posthoc, self.config.data, prior, error_rate)
        given, unreadable = GivenImages.of(images), dict[int, str]()
        batches = self.in_batches(self.scores, given.pixels(self.decoding, unreadable if skip_unreadable else None))
        if expected:
            batches = (scores + torch.from_numpy(expected.offsets) for scores in batches)
        found = iter([one for scores in batches for one in likeliest_classes(scores, self.class_names, top)])
        answers = [
            Prediction(given.name(index), {} if index in unreadable else next(found), unreadable.get(index))
            for index in range(len(given.items))
        ]
        if expected:
            answers = [one.marked(expected.threshold) for one in answers]
        return Predictions(answers, [note for note in (*given.notes, self.unfinished) if note])

    @_naming_pixel_max()
    def embed(self, images: Any) -> np.ndarray:
        """float32 [N, F]: the features that the classifier sees, not normalised. `images` are as for `predict`."""
        pixels = GivenImages.of(images).pixels(self.decoding)
        batches = self.in_batches(lambda batch: self.network(self.network.encode(batch)).features, pixels)
        return torch.cat(list(batches)).numpy()

    def in_batches(self, function: Callable[[Tensor], Tensor], pixels: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """`function` of one batch after another of `pixels`, each uint8 [S, S, 3], in evaluation mode."""
        device, remaining = self.network.normalisation.mean.device, iter(pixels)
        at_once = images_at_once(self.config.settings.input_size or self.image_size, device)
        training = [module for module in self.modules() if module.training]
        self.eval()
        try:
            while part := list(islice(remaining, at_once)):
                with torch.no_grad():
                    result = function(torch.from_numpy(np.stack(part)).to(device).permute(0, 3, 1, 2))
                yield result.float().cpu()
        finally:
            for module in training:
                module.training = True

    @_naming_pixel_max()
    def preprocess(self, image: Image.Image) -> Tensor:
        """float [3, S, S], made as the test images were: upright, in RGB, and framed as the backbone expects."""
        return torch.tensor(square_pixels(image, self.decoding)[0]).permute(2, 0, 1).float()

    def forward(self, images: Tensor) -> Tensor:
        if not (torch.compiler.is_compiling() or torch.jit.is_tracing()):
            _check_pixels(images)
        return self.scores(images)

    def scores(self, images: Tensor) -> Tensor:
        """[N, C]: what calling the model gives, with no look at the range of the pixels."""
        return self.scorer(self.network(self.network.encode(images)))


def _check_pixels(images: Tensor) -> None:
    remedy = "Call model.predict(images), or prepare each with model.preprocess."
    if not isinstance(images, Tensor) or images.ndim != 4 or images.shape[1] != 3:
        given = f"the shape {list(images.shape)}" if isinstance(images, Tensor) else type(images).__name__
        raise UserError(f"The model takes a tensor [N, 3, S, S]; got {given}. {remedy}")
    if not images.is_floating_point() or not len(images):
        return
    low, high = map(float, images.detach().aminmax())
    if max(-low, high) < _SCALED_RANGE and (low < 0 or images.frac().any()):
        raise UserError(
            f"The model takes pixels from 0 to 255 and normalises them itself, but these go from {low:.3g} to "
            f"{high:.3g}. {remedy}"
        )
    if high == 1:
        warnings.warn("These pixels are all 0 or 1, so the model sees black images: its white is 255.", stacklevel=2)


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

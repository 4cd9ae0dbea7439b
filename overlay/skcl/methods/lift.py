"""LIFT (Shi et al., "Long-Tail Learning with Foundation Model: Heavy Fine-Tuning Hurts", ICML 2024)."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any, Literal, cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from skcl.errors import UserError, listing
from skcl.methods.base import Task
from skcl.methods.class_texts import TextOptions, class_features, class_texts
from skcl.methods.la import LogitAdjustment
from skcl.model.network import Network
from skcl.options import Count

# What timm, open_clip and the models of transformers call the normalisation in front of a block's MLP.
_SECOND_NORMS = ("norm2", "ln_2", "layer_norm2", "layernorm_after")
# The share of a picture's side that a test crop shows.
_CROP_SHARES = {"centre": 224 / 256, "five": 224 / 248}


class ParallelAdapter(nn.Module):
    """A narrow MLP beside a block's own, which starts at zero (AdaptFormer; Chen et al., NeurIPS 2022)."""

    def __init__(self, block: nn.Module, second_norm: nn.Module, width: int) -> None:
        super().__init__()
        (features,) = second_norm.get_parameter("weight").shape
        self.norm, self.down, self.up = nn.LayerNorm(features), nn.Linear(features, width), nn.Linear(width, features)
        self.scale = nn.Parameter(torch.ones(()))
        nn.init.normal_(self.down.weight, std=(3 * features) ** -0.5)
        for start_at_zero in (self.down.bias, *self.up.parameters()):
            nn.init.zeros_(start_at_zero)
        self._streams: list[Tensor] = []
        second_norm.register_forward_pre_hook(self._read_stream)
        block.register_forward_hook(self._add_to_output)

    def forward(self, stream: Tensor) -> Tensor:
        return self.scale * self.up(self.down(self.norm(stream)).relu())

    def _read_stream(self, norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self._streams.append(inputs[0])

    def _add_to_output(self, block: nn.Module, inputs: Any, output: Any) -> Any:
        added = self(self._streams.pop())
        if isinstance(output, tuple):
            return (output[0] + added.view_as(output[0]), *output[1:])
        return output + added.view_as(output)


class EvaluationCrops(nn.Module):
    """Outside training, the encoder sees the centre `share` of each image's side, and the `corners` too.

    The mean of the crops' unit features makes a cosine classifier rank the classes as the mean of their logits does.
    """

    def __init__(self, encoder: nn.Module, share: float, corners: bool) -> None:
        super().__init__()
        self.share, self.corners, self.is_wanted = share, corners, True
        encoder.register_forward_pre_hook(self._crop)
        encoder.register_forward_hook(self._average)

    def _crop(self, encoder: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        (images,) = inputs
        if self.training or not self.is_wanted:
            return images
        side = images.shape[-1]
        margin = round(side / self.share) - side
        larger = interpolate(images, side + margin, mode="bilinear")
        starts = [(margin // 2, margin // 2), *product((0, margin), repeat=2)][: 5 if self.corners else 1]
        return torch.cat([larger[..., top : top + side, left : left + side] for top, left in starts])

    def _average(self, encoder: nn.Module, inputs: Any, features: Tensor) -> Tensor:
        if self.training or not (self.is_wanted and self.corners):
            return features
        return normalize(features, dim=1).unflatten(0, (5, -1)).mean(dim=0)


class Lift(LogitAdjustment):
    """A frozen vision transformer with an adapter in each block, and a cosine classifier that starts from the text."""

    class Options(TextOptions):
        adapter_width: Count = Field(0, description="0 is 2^⌊log₂(C/2L)⌋ for C classes and L blocks, and at least 1")
        start: Literal["text", "means"] = Field(
            "text", description="Of the classifier. Without a text tower it is the class means"
        )
        test_crops: Literal["centre", "five"] = Field(
            "centre", description="The central 224 of 256 pixels, or the centre and the corners of 248"
        )

    recipe = "finetune"
    defaults = {"classifier": "cosine"}
    needs_pixels = "its adapters are inside the backbone"

    @classmethod
    def uses_graph(cls, options: Any) -> bool:
        return options.text == "descriptions"

    @classmethod
    def check(cls, task: Task) -> None:
        if task.settings.backbone_weights == "random" or task.settings.classifier != "cosine":
            raise UserError("lift needs a pretrained backbone and classifier=cosine. Use --recipe finetune.")
        if not _starts_from_text(task):
            if unread := [key for key, usual in TextOptions.among({}) if getattr(task.options, key) != usual]:
                raise UserError(f"Here lift starts from the class means, so {listing(unread)} would change nothing.")
            return
        try:
            class_texts(task, task.options)
        except UserError as error:
            raise UserError(f"{error} With --set start=means, lift needs no words.") from error

    def build_network(self, network: Network) -> None:
        assert network.encoder is not None
        if not (blocks := _blocks(network.encoder)):
            raise UserError(
                "lift needs a vision transformer whose blocks normalise in front of their MLP. Name one, such as "
                "--backbone ViT-B-16:openai or --backbone facebook/dinov2-base."
            )
        width = self.options.adapter_width or 2 ** max(0, math.floor(math.log2(network.classes / (2 * len(blocks)))))
        network.encoder.requires_grad_(False)
        network.adapter = None
        self.adapters = nn.ModuleList(ParallelAdapter(block, norm, width) for block, norm in blocks)
        share, corners = _CROP_SHARES[self.options.test_crops], self.options.test_crops == "five"
        if not corners and (framing := network.normalisation.framing):
            # A backbone such as DINOv2 has had the margin cut off already.
            share = min(1.0, share / framing.crop_share)
        network.add_module("evaluation_crops", EvaluationCrops(network.encoder, share, corners))

    def start_network(self, network: Network, training_features: Callable[[], tuple[Tensor, Tensor]]) -> None:
        if _starts_from_text(self.task):
            texts, projection, _ = class_features(self.task, self.options)
            network.classifier.weight.copy_(normalize(projection @ texts.T, dim=0))
        else:
            # The means are of plain views, so that the way of testing changes nothing in training.
            crops = cast(EvaluationCrops, network.evaluation_crops)
            crops.is_wanted = False
            super().start_network(network, training_features)
            crops.is_wanted = True

    def begin_epoch(self, epoch: int, network: Network) -> None:
        assert network.encoder is not None
        # Without the dropout that it was pretrained with.
        network.encoder.eval()

    def learning_rate(self, epoch: int, scheduled: float) -> float:
        """Its authors' cosine starts at the full rate, and the recipes' one epoch further on."""
        if self.settings.schedule != "cosine" or self.settings.warmup(self.task.epochs):
            return scheduled
        return self.settings.learning_rate * math.cos(math.pi / 2 * epoch / self.task.epochs) ** 2


def _starts_from_text(task: Task) -> bool:
    return task.options.start == "text" and task.text is not None


def _blocks(encoder: nn.Module) -> list[tuple[nn.Module, nn.Module]]:
    """Each transformer block, with its second normalisation. It is empty if they normalise after their MLPs."""
    found = [
        (block, norm)
        for block in encoder.modules()
        for name, norm in block.named_children()
        if name in _SECOND_NORMS and (isinstance(norm, nn.LayerNorm) or "rmsnorm" in type(norm).__name__.lower())
    ]
    is_after = any(word in type(block).__name__ for block, _ in found for word in ("Post", "V2Block", "Swinv2", "V2Cr"))
    return [] if is_after else found

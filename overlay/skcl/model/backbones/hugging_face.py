"""Vision models of Hugging Face's transformers: `facebook/dinov2-small`, or a folder that holds one."""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel
from transformers.utils import logging

from skcl.model.backbones.families import Found


class Encoder(nn.Module):
    """The model's pooled output, or else its class token."""

    def __init__(self, model: Any, pooled: bool) -> None:
        super().__init__()
        self.model, self.pooled = model, pooled
        if not pooled:
            model.pooler = None
        any_size = "interpolate_pos_encoding"
        self.arguments = {any_size: True} if any_size in inspect.signature(model.forward).parameters else {}

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.model(pixel_values=images, **self.arguments)
        return outputs.pooler_output.flatten(1) if self.pooled else outputs.last_hidden_state[:, 0]


def recognises(source: str) -> bool:
    return "/" in source


@contextmanager
def _quietly() -> Iterator[None]:
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()


@_quietly()
def find(source: str, pretrained: bool, input_size: int | None) -> Found:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False).to_dict()
    architecture = {"config": json.loads(config.to_json_string(use_diff=False)), "pooled": True}
    if pretrained:
        model, loading = AutoModel.from_pretrained(
            source, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        # A checkpoint for classification lacks the pooler, which would then be random.
        if missing := [key for key in loading["missing_keys"] if not key.startswith("pooler.")]:
            raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
        architecture["pooled"] = not loading["missing_keys"]
        encoder: nn.Module = Encoder(getattr(model, "vision_model", model), architecture["pooled"])
    else:
        encoder = build(architecture)
    sides = dict((processor.get("do_center_crop") and processor.get("crop_size")) or processor["size"])
    size = input_size or sides.get("height") or sides["shortest_edge"]
    if not processor.get("do_normalize", True) or not processor.get("image_mean"):
        return Found(encoder, architecture, size, [0, 0, 0], [1, 1, 1])
    return Found(encoder, architecture, size, processor["image_mean"], processor["image_std"])


def build(architecture: dict[str, Any]) -> nn.Module:
    config = AutoConfig.for_model(**architecture["config"])
    model = AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)
    return Encoder(getattr(model, "vision_model", model), architecture["pooled"])

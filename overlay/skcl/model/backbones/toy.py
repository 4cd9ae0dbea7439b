"""A tiny vision transformer with a text tower, which `skcl.check_method` takes for a pretrained backbone.

Its weights are random, and always the same.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from skcl.data.framing import Framing
from skcl.model.backbones.families import Found, FoundText

NAME, SIDE = "skcl-toy", 16
_FEATURES, _TEXT_WIDTH = 16, 8


def recognises(source: str) -> bool:
    return source == NAME


def find(source: str, pretrained: bool, input_size: int | None) -> Found:
    torch.default_generator.manual_seed(0)
    encoder, projection = build({}), torch.randn(_FEATURES, _TEXT_WIDTH)
    framing, text = (Framing(), FoundText(_encode, projection, 10.0, [], NAME)) if pretrained else (None, None)
    return Found(encoder, {}, input_size or SIDE, [0.5] * 3, [0.25] * 3, framing, text=text)


def build(architecture: dict[str, Any]) -> nn.Module:
    from timm.models import VisionTransformer

    return VisionTransformer(SIDE, 4, num_classes=0, embed_dim=_FEATURES, depth=2, num_heads=2, dynamic_img_size=True)


def behaviour(architecture: dict[str, Any]) -> Any:
    return architecture


def _encode(texts: Sequence[str]) -> Tensor:
    generators = (torch.Generator().manual_seed(zlib.crc32(text.encode())) for text in texts)
    return torch.stack([torch.randn(_TEXT_WIDTH, generator=generator) for generator in generators])

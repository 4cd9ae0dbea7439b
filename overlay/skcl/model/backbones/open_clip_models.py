"""open_clip's models: `ViT-B-16:openai`, `hf-hub:OWNER/NAME` of one on the Hub, or a folder that holds one."""

import logging
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from skcl.data.framing import Fit, Framing
from skcl.errors import UserError, unknown
from skcl.model.backbones.families import Found, FoundText
from skcl.model.backbones.hub import PREFIXES, repository, stored_json

_FITS: dict[str, Fit] = {"shortest": "shorter", "squash": "squash", "longest": "longer"}
# open_clip builds an image tower only beside a text tower, so it gets the smallest.
_NO_TEXT = {"context_length": 1, "vocab_size": 1, "width": 1, "heads": 1, "layers": 1}


def recognises(source: str) -> bool:
    """A model that transformers can load too is left to it, unless it is named as open_clip names it."""
    if not Path(source).is_dir():
        if _is_tagged(source):
            return True
        if source.startswith("timm/"):
            return False
    is_ours = source.startswith(PREFIXES) or "model_type" not in stored_json(source, "config.json")
    return is_ours and bool(stored_json(source, "open_clip_config.json"))


def find(source: str, pretrained: bool, input_size: int | None) -> Found:
    library, options = _library(), {}
    if Path(source).is_dir():
        name = f"local-dir:{source}"
    elif _is_tagged(source):
        name, _, tag = source.partition(":")
        if not (published := library.get_pretrained_cfg(name, tag)):
            raise unknown("model of open_clip", source, library.list_pretrained(as_str=True))
        # OpenAI's weights were trained with QuickGELU, and under the plain name open_clip only warns of that.
        options = {"pretrained": tag if pretrained else None, "force_quick_gelu": published.get("quick_gelu", False)}
    else:
        name = f"hf-hub:{repository(source)}"
    config = library.get_model_config(name)
    tower = config["vision_cfg"] | {"timm_model_pretrained": False, "output_tokens": False}
    own_size = tower.get("image_size", 224)
    tower["image_size"] = size = input_size or (own_size if isinstance(own_size, int) else own_size[-1])
    quick_gelu = bool(config.get("quick_gelu") or options.get("force_quick_gelu"))
    architecture = {"embed_dim": config["embed_dim"], "vision_cfg": tower, "quick_gelu": quick_gelu}
    if not pretrained:
        return Found(build(architecture), architecture, size, library.OPENAI_DATASET_MEAN, library.OPENAI_DATASET_STD)

    resized = None if own_size in (size, [size, size]) else size
    model = library.create_model(name, require_pretrained=True, force_image_size=resized, **options).eval()
    encoder, data = model.visual, library.get_model_preprocess_cfg(model)
    encoder.output_tokens = False
    projection = _take_projection(encoder, config["embed_dim"])
    tokenizer = cache(lambda: library.get_tokenizer(name))

    def encode(texts: Sequence[str]) -> Tensor:
        return model.encode_text(tokenizer()(list(texts)))

    weights = [value for key, value in model.state_dict().items() if not key.startswith("visual.")]
    text = FoundText(encode, projection, model.logit_scale.exp().item(), weights, [quick_gelu, config.get("text_cfg")])
    fill = data.get("fill_color", 0)
    resample = "bilinear" if data["interpolation"] == "bilinear" else "bicubic"
    framing = Framing(_FITS[data["resize_mode"]], 1.0, resample, fill=(fill, fill, fill))
    return Found(encoder, architecture, size, data["mean"], data["std"], framing, text=text)


def build(architecture: dict[str, Any]) -> nn.Module:
    # An export's config must not make open_clip download weights.
    tower = architecture["vision_cfg"] | {"timm_model_pretrained": False}
    encoder = _library().CLIP(architecture["embed_dim"], tower, _NO_TEXT, architecture["quick_gelu"]).visual
    if hasattr(encoder, "set_input_size"):
        # A tower from timm is built at its own size, whatever the config says.
        encoder.set_input_size(tower["image_size"])
    _take_projection(encoder, architecture["embed_dim"])
    return encoder


def behaviour(architecture: dict[str, Any]) -> Any:
    tower = {key: value for key, value in architecture["vision_cfg"].items() if key != "image_size"}
    return architecture | {"vision_cfg": tower}


def _is_tagged(source: str) -> bool:
    return not source.startswith(PREFIXES) and re.fullmatch(r"[\w.+-]+:[\w.-]+", source) is not None


def _take_projection(encoder: Any, width: int) -> Tensor:
    """[F, D]: the tower's last matrix, which is removed from it. The identity for a tower that ends otherwise."""
    if isinstance(matrix := getattr(encoder, "proj", None), Tensor):
        encoder.proj = None
        return matrix.detach()
    if isinstance(layer := getattr(getattr(encoder, "head", None), "proj", None), nn.Linear) and layer.bias is None:
        encoder.head.proj = nn.Identity()
        return layer.weight.detach().T
    return torch.eye(width)


def _library() -> Any:
    try:
        import open_clip
    except ImportError as error:
        raise UserError("This backbone is one of open_clip's. Run `pip install open_clip_torch`.") from error
    # It warns of missing weights before it raises the error that we show.
    logging.getLogger("open_clip").setLevel(logging.ERROR)
    return open_clip

"""timm's models: `resnet18`, `timm/resnet18.a1_in1k`, `OWNER/NAME` of one on the Hub, or a folder that holds one."""

from pathlib import Path
from typing import Any

import timm
from timm.data import resolve_data_config
from torch import nn

from skcl.data.framing import Fit, Framing
from skcl.model.backbones.families import Found
from skcl.model.backbones.hub import PREFIXES, repository, stored_json

_FITS: dict[str, Fit] = {"center": "shorter", "squash": "squash", "border": "longer"}
# timm passes over these in a stored config, since they would choose other weights.
_NOT_OF_THE_NETWORK = ("pretrained", "checkpoint_path", "cache_dir")


def recognises(source: str) -> bool:
    is_named = not Path(source).is_dir() and (source.startswith(("timm/", *PREFIXES)) or _is_built_in(source))
    return is_named or "architecture" in stored_json(source, "config.json")


def find(source: str, pretrained: bool, input_size: int | None) -> Found:
    is_folder, stored = Path(source).is_dir(), dict[str, Any]()
    if not is_folder and _is_built_in(source):
        name = source.removeprefix("timm/")
    else:
        name = f"local-dir:{source}" if is_folder else f"hf-hub:{repository(source)}"
        stored = stored_json(source, "config.json").get("model_args") or {}
    arguments = {key: value for key, value in stored.items() if not key.startswith(_NOT_OF_THE_NETWORK)}
    encoder: Any = timm.create_model(name, pretrained=pretrained, num_classes=0)
    config = encoder.pretrained_cfg
    data = resolve_data_config(pretrained_cfg=config)
    size = input_size or config["input_size"][-1]
    if config.get("fixed_input_size"):
        arguments["img_size"] = size
        if size != config["input_size"][-1]:
            encoder = timm.create_model(name, pretrained=pretrained, num_classes=0, img_size=size)
    architecture = {"name": config["architecture"], "arguments": arguments}
    if not pretrained:
        return Found(encoder, architecture, size, data["mean"], data["std"])
    if "act_layer" not in arguments and (twin := _with_quick_gelu(config)):
        weights, encoder = encoder.state_dict(), build(architecture := architecture | {"name": twin})
        encoder.load_state_dict(weights)
    red, green, blue = (round(255 * value) for value in data["mean"])
    framing = Framing(_FITS[data["crop_mode"]], data["crop_pct"], data["interpolation"], fill=(red, green, blue))
    return Found(encoder, architecture, size, data["mean"], data["std"], framing)


def build(architecture: dict[str, Any]) -> nn.Module:
    return timm.create_model(architecture["name"], **architecture["arguments"] | {"num_classes": 0})


def behaviour(architecture: dict[str, Any]) -> Any:
    return [architecture["name"], {key: value for key, value in architecture["arguments"].items() if key != "img_size"}]


def _is_built_in(source: str) -> bool:
    name = source.removeprefix("timm/")
    return "/" not in name and timm.is_model(name)


def _with_quick_gelu(config: dict[str, Any]) -> str | None:
    """OpenAI's CLIP and some others were trained with QuickGELU, but timm's usual name for them has GELU.

    A copy that was trained on keeps their tag, and is told by its other head.
    """
    twin = config["architecture"].replace("_clip_", "_clip_quickgelu_")
    if "_quickgelu_" not in twin or (tagged := f"{twin}.{config.get('tag')}") not in timm.list_pretrained():
        return None
    return twin if timm.get_pretrained_cfg_value(tagged, "num_classes") == config["num_classes"] else None

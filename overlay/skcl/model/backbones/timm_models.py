"""timm's models: `resnet18`, `timm/resnet18.a1_in1k`, or a folder that holds one."""

import json
from pathlib import Path
from typing import Any

import timm
from torch import nn

from skcl.model.backbones.families import Found


def recognises(source: str) -> bool:
    if Path(source).is_dir():
        return "architecture" in _stored_config(source)
    return source.startswith(("timm/", "hf-hub:", "hf_hub:")) or timm.is_model(source)


def find(source: str, pretrained: bool, input_size: int | None) -> Found:
    is_folder = Path(source).is_dir()
    name = f"local-dir:{source}" if is_folder else source.removeprefix("timm/")
    encoder: Any = timm.create_model(name, pretrained=pretrained, num_classes=0)
    config = encoder.pretrained_cfg
    size = input_size or config["input_size"][-1]
    arguments = _stored_config(source).get("model_args", {}) if is_folder else {}
    if config.get("fixed_input_size") and size != config["input_size"][-1]:
        arguments["img_size"] = size
        encoder = timm.create_model(name, pretrained=pretrained, num_classes=0, img_size=size)
    return Found(encoder, {"name": config["architecture"], "arguments": arguments}, size, config["mean"], config["std"])


def build(architecture: dict[str, Any]) -> nn.Module:
    return timm.create_model(architecture["name"], **architecture["arguments"] | {"num_classes": 0})


def _stored_config(folder: str) -> dict[str, Any]:
    return json.loads(Path(folder, "config.json").read_bytes())

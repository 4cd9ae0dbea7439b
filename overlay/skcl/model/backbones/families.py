"""Finding a backbone by its name."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import torch
from torch import nn

from skcl.errors import UserError
from skcl.model.backbones.record import BackboneRecord

# The module of each family, in the order in which they are asked whether a name is theirs.
FAMILIES = {"resnet32": "resnet32", "timm": "timm_models", "transformers": "hugging_face"}


@dataclass(frozen=True)
class Found:
    """`encoder` maps normalised images [N, 3, S, S] to features [N, F]."""

    encoder: nn.Module
    architecture: dict[str, Any]
    input_size: int
    mean: Sequence[float]
    deviation: Sequence[float]


class Family(Protocol):
    def recognises(self, source: str) -> bool:
        """Whether this name or folder is one of the family's."""

    def find(self, source: str, pretrained: bool, input_size: int | None) -> Found:
        """It runs no code that comes with the model."""

    def build(self, architecture: dict[str, Any]) -> nn.Module:
        """The encoder with random weights. It downloads nothing."""


@dataclass(frozen=True, eq=False)
class Backbone:
    """`encoder` holds the pretrained weights, if there are any. Runs train a copy."""

    record: BackboneRecord
    encoder: nn.Module


def family(name: str) -> Family:
    return cast(Family, import_module(f"skcl.model.backbones.{FAMILIES[name]}"))


def find_backbone(source: str, pretrained: bool, input_size: int | None) -> Backbone:
    """`source` is a model's name or folder. Without `input_size`, the model takes its own."""
    if (folder := Path(source).expanduser()).is_dir():
        source = str(folder.resolve())
    try:
        name = next((name for name in FAMILIES if family(name).recognises(source)), None)
        if name is None:
            raise LookupError("it is no folder, no name of timm, and no OWNER/NAME of Hugging Face")
        with torch.random.fork_rng(devices=[]):
            found = family(name).find(source, pretrained, input_size)
    except UserError:
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise UserError(
            f"Cannot load the backbone '{source}': {cause}. Check the name. To use a local copy, run "
            "`hf download OWNER/NAME --local-dir FOLDER` on a machine with a network, and pass --backbone FOLDER."
        ) from error
    return described(source, name, found, pretrained)


def described(source: str, family_name: str, found: Found, pretrained: bool) -> Backbone:
    encoder, size = found.encoder.eval(), found.input_size
    try:
        with torch.no_grad():
            (_, feature_dim) = encoder(torch.zeros(1, 3, size, size)).shape
    except Exception as error:
        raise UserError(
            f"The backbone '{source}' gives no features for {size}×{size} images ({error}). "
            "Choose another --image-size, or a model that classifies images."
        ) from error
    if pretrained:
        # Without the tensors' names, which libraries change between versions.
        tensors = (tensor.contiguous().numpy().tobytes() for tensor in encoder.state_dict().values())
        content = b"".join(sorted(hashlib.sha256(values).digest() for values in tensors))
    else:
        shapes = sorted(list(tensor.shape) for tensor in encoder.parameters())
        content = json.dumps([type(encoder).__name__, shapes]).encode()
    record = BackboneRecord(
        name=Path(source).name,
        source=source,
        family=family_name,
        architecture=found.architecture,
        fingerprint=hashlib.sha256(content).hexdigest()[:16],
        feature_dim=feature_dim,
        input_size=size,
        mean=list(found.mean),
        deviation=list(found.deviation),
    )
    return Backbone(record, encoder)

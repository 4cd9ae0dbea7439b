"""Finding a backbone by its name."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Protocol, cast

import torch
from torch import Tensor, nn

from skcl.data.framing import Framing
from skcl.errors import UserError
from skcl.model.backbones.hub import is_gated
from skcl.model.backbones.record import BackboneRecord, TextRecord

# The module of each family, in the order in which they are asked whether a name is theirs.
FAMILIES = {
    "resnet32": "resnet32",
    "toy": "toy",
    "open_clip": "open_clip_models",
    "timm": "timm_models",
    "transformers": "hugging_face",
}


@dataclass(frozen=True)
class FoundText:
    """`encode` maps P texts to [P, D], and `projection` [F, D] maps the backbone's features into the same space.

    The model multiplies their cosines by `scale`. `weights` and `behaviour` decide what `encode` gives.
    """

    encode: Callable[[Sequence[str]], Tensor]
    projection: Tensor
    scale: float
    weights: Sequence[Tensor]
    behaviour: Any

    def record(self) -> TextRecord:
        weights = _of_tensors([*self.weights, self.projection])
        return TextRecord(self.projection.shape[1], _of_json([weights, self.behaviour]))


@dataclass(frozen=True)
class Found:
    """`encoder` maps normalised images [N, 3, S, S] to features [N, F]. `BackboneRecord` describes the others.

    `fault` says why no new run may begin with it, if its preprocessing cannot be followed.
    """

    encoder: nn.Module
    architecture: dict[str, Any]
    input_size: int
    mean: Sequence[float]
    deviation: Sequence[float]
    framing: Framing | None = None
    channels: Literal["RGB", "BGR"] = "RGB"
    text: FoundText | None = None
    fault: str = ""


class Family(Protocol):
    def recognises(self, source: str) -> bool:
        """Whether this name or folder is one of the family's."""

    def find(self, source: str, pretrained: bool, input_size: int | None) -> Found:
        """It runs no code that comes with the model. Only a pretrained one has a framing and a text tower."""

    def build(self, architecture: dict[str, Any]) -> nn.Module:
        """The encoder with random weights. It downloads nothing."""

    def behaviour(self, architecture: dict[str, Any]) -> Any:
        """What decides the features beside the weights, such as the activation. It is JSON, and names no version."""


@dataclass(frozen=True, eq=False)
class Backbone:
    """`encoder` holds the pretrained weights, if there are any. Runs train a copy."""

    record: BackboneRecord
    encoder: nn.Module
    fault: str = ""


def family(name: str) -> Family:
    return cast(Family, import_module(f"skcl.model.backbones.{FAMILIES[name]}"))


def find_backbone(source: str, pretrained: bool, input_size: int | None, family_name: str | None = None) -> Backbone:
    """`source` is a model's name or folder. Without `input_size`, the model takes its own."""
    if (folder := Path(source).expanduser()).is_dir():
        source = str(folder.resolve())
    with loading(source):
        name = family_name or next((name for name in FAMILIES if family(name).recognises(source)), None)
        if name is None:
            raise LookupError(
                "it is no folder, no name of timm, no NAME:TAG of open_clip, and no OWNER/NAME of Hugging Face"
            )
        found = family(name).find(source, pretrained, input_size)
    return described(source, name, found, pretrained)


@contextmanager
def loading(source: str) -> Iterator[None]:
    """A library's failure becomes one message, and its random draws move none of ours."""
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except UserError:
        raise
    except Exception as error:
        if is_gated(error):
            raise UserError(
                f"The backbone '{source}' is gated: its owner gives it only to those who ask. Accept its terms on its "
                "page at Hugging Face, and then run `hf auth login` or set HF_TOKEN."
            ) from error
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise UserError(
            f"Cannot load the backbone '{source}': {cause}. Check the name. To use a local copy, run "
            "`hf download OWNER/NAME --local-dir FOLDER` on a machine with a network, and pass --backbone FOLDER."
        ) from error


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
        weights = _of_tensors(encoder.state_dict().values())
    else:
        weights = _of_json([type(encoder).__name__, sorted(list(tensor.shape) for tensor in encoder.parameters())])
    text = found.text.record() if found.text else None
    mean, deviation = list(found.mean), list(found.deviation)
    preprocessing = [list(map(float, mean + deviation)), found.channels, found.framing and vars(found.framing)]
    behaviour = family(family_name).behaviour(found.architecture)
    record = BackboneRecord(
        name=Path(source).name if "/" in source else source.replace(":", "-"),
        source=source,
        family=family_name,
        architecture=found.architecture,
        fingerprint=_of_json([weights, behaviour, preprocessing, text and text.fingerprint]),
        feature_dim=feature_dim,
        input_size=size,
        mean=mean,
        deviation=deviation,
        channels=found.channels,
        framing=found.framing,
        weights=weights,
        text=text,
    )
    return Backbone(record, encoder, found.fault)


def _of_tensors(tensors: Iterable[Tensor]) -> str:
    """Without their names and order, which libraries change between versions."""
    digests = (hashlib.sha256(tensor.detach().contiguous().numpy().tobytes()).digest() for tensor in tensors)
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]


def _of_json(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

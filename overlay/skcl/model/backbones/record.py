"""What a run stores about its backbone."""

from dataclasses import dataclass
from typing import Any, Literal

from skcl.data.framing import Framing


@dataclass(frozen=True)
class TextRecord:
    """Of a text tower. `width` is that of the space in which texts and images meet."""

    width: int
    fingerprint: str


@dataclass(frozen=True)
class BackboneRecord:
    """`source` finds the backbone again, and `architecture` lets its `family` build it without the source.

    `weights` covers the pretrained weights, or their shapes where training starts from random ones. `fingerprint`
    covers those, what the network computes with them, its preprocessing and its text tower.

    `mean` and `deviation` normalise pixels that run from 0 to 1, in the order of `channels`. Without `framing`, the
    shorter side is scaled with a bicubic filter, and the centre is kept.
    """

    name: str
    source: str
    family: str
    architecture: dict[str, Any]
    fingerprint: str
    feature_dim: int
    input_size: int
    mean: list[float]
    deviation: list[float]
    channels: Literal["RGB", "BGR"] = "RGB"
    framing: Framing | None = None
    weights: str = ""
    text: TextRecord | None = None

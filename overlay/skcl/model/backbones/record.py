"""What a run stores about its backbone."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class BackboneRecord:
    """`source` finds the backbone again, and `architecture` lets its `family` build it without the source.

    `fingerprint` covers the pretrained weights, or the architecture where training starts from random ones.
    `mean` and `deviation` normalise pixels that run from 0 to 1.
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

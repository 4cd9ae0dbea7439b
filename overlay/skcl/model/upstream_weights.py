"""Reading the official engine's weights into `Network`."""

import re
from collections.abc import Mapping

from torch import Tensor

from skcl.model.backbones.resnet32 import BLOCKS_PER_STAGE

_HEAD_LAYERS = {"0": "expand", "1": "norm", "3": "project"}
_PARTS = {"conv": "conv", "bn": "norm"}


def from_upstream(state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The same tensors under our names. Upstream's encoder has a last layer that it never uses, which is dropped."""
    return {_our_name(key): value for key, value in state_dict.items() if not key.startswith("encoder.linear.")}


def _our_name(key: str) -> str:
    if match := re.fullmatch(r"encoder\.layer(\d)\.(\d)\.(conv|bn)([12])\.(.+)", key):
        block = (int(match[1]) - 1) * BLOCKS_PER_STAGE + int(match[2])
        return f"encoder.blocks.{block}.{'first' if match[4] == '1' else 'second'}.{_PARTS[match[3]]}.{match[5]}"
    if match := re.fullmatch(r"encoder\.(conv|bn)1\.(.+)", key):
        return f"encoder.stem.{_PARTS[match[1]]}.{match[2]}"
    if match := re.fullmatch(r"(head|head_fc)\.(\d)\.(.+)", key):
        return f"{'projection' if match[1] == 'head' else 'prototype'}_head.{_HEAD_LAYERS[match[2]]}.{match[3]}"
    return re.sub(r"^fc\.", "classifier.", key)

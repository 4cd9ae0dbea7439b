"""The text tower of a vision-language backbone, such as CLIP or SigLIP."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load as load_tensors
from safetensors.torch import save as save_tensors
from torch import Tensor
from torch.nn.functional import normalize

from skcl.errors import UserError
from skcl.files import cache_dir, write_atomically
from skcl.model.backbones.families import family, loading
from skcl.model.backbones.record import BackboneRecord

_TEXTS_AT_ONCE = 64


class TextFeatures(NamedTuple):
    """The model's own logits for a backbone's `features` are `scale * normalize(features @ projection) @ texts.T`."""

    texts: Tensor  # [P, D], of unit length
    projection: Tensor  # [F, D]
    scale: Tensor  # []


class TextTower:
    """`width` is D. The tower is loaded only inside `encode`, and only for texts that are not in the cache.

    An export has no text tower. So a method encodes its texts when training starts, and keeps them in a buffer.
    """

    def __init__(self, backbone: BackboneRecord) -> None:
        assert backbone.text
        self._backbone, self._record, self.width = backbone, backbone.text, backbone.text.width

    def encode(self, texts: Sequence[str]) -> TextFeatures:
        """In fp32, on the CPU."""
        key = hashlib.sha256(json.dumps([self._record.fingerprint, list(texts)]).encode()).hexdigest()[:32]
        file = cache_dir() / "texts" / f"{key}.bin"
        with contextlib.suppress(OSError, SafetensorError):
            stored = file.read_bytes()
            if hashlib.sha256(content := stored[32:]).digest() == stored[:32]:
                return TextFeatures(**load_tensors(content))
        features = self._compute(texts)
        content = save_tensors(features._asdict())
        with contextlib.suppress(OSError, UserError):
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, hashlib.sha256(content).digest() + content)
        return features

    @torch.no_grad()
    def _compute(self, texts: Sequence[str]) -> TextFeatures:
        backbone = self._backbone
        with loading(backbone.source):
            tower = family(backbone.family).find(backbone.source, True, backbone.input_size).text
            if tower is None or tower.record() != self._record:
                raise UserError(f"The text tower of {backbone.source} has changed since this run began. Restore it.")
            parts = [tower.encode(texts[at : at + _TEXTS_AT_ONCE]) for at in range(0, len(texts), _TEXTS_AT_ONCE)]
        return TextFeatures(normalize(torch.cat(parts)), tower.projection.contiguous(), torch.tensor(tower.scale))

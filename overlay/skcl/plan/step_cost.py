"""What a training step costs on this CPU, from trying the backbone on a few images."""

import time
from dataclasses import dataclass

import torch
from torch import Tensor

from skcl.model.backbones.families import family
from skcl.model.backbones.record import BackboneRecord
from skcl.model.pixels import encode
from skcl.plan.threads import threads_apart

_PIXELS_TIMED = 96 * 32 * 32
# A forward pass alone, as a share of a training step.
_EVALUATION_COST = 0.3


@dataclass(frozen=True)
class ImageCost:
    """Of one view of one image, forward and back. `kept_bytes` is what the backward pass needs."""

    seconds: float
    kept_bytes: float

    def epoch_seconds(self, training_views: int, evaluated: int) -> float:
        return self.seconds * (training_views + _EVALUATION_COST * evaluated)


def image_cost(backbone: BackboneRecord, side: int, most_images: int, bf16: bool = False, tries: int = 2) -> ImageCost:
    with torch.random.fork_rng(devices=[]):
        encoder = family(backbone.family).build(backbone.architecture).to(memory_format=torch.channels_last)
        images = torch.rand(max(2, min(_PIXELS_TIMED // side**2, most_images)), side, side, 3).permute(0, 3, 1, 2)
        kept: dict[int, int] = {}

        def keep(tensor: Tensor) -> Tensor:
            if tensor.ndim > 1 and len(tensor) == len(images) and tensor.grad_fn:
                kept[tensor.data_ptr()] = tensor.nbytes
            return tensor.detach()

        timings = []
        for _ in range(tries):
            kept.clear()
            began = time.perf_counter()
            with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor), threads_apart(bf16):
                encode(encoder, images, bf16).sum().backward()
            timings.append(time.perf_counter() - began)
    return ImageCost(min(timings) / len(images), sum(kept.values()) / len(images))


def weight_bytes(backbone: BackboneRecord) -> int:
    with torch.random.fork_rng(devices=[]):
        return sum(tensor.nbytes for tensor in family(backbone.family).build(backbone.architecture).parameters())

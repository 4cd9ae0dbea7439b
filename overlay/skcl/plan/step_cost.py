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
# A step's peak, over what its backward pass keeps.
_STEP_PEAK = 1.3
LIBRARY_BYTES = 1.2e9


@dataclass(frozen=True)
class ImageCost:
    """Of one view of one image, forward and back. `step_bytes` is what it adds to the peak of a step's memory."""

    seconds: float
    step_bytes: float

    def epoch_seconds(self, training_views: int, evaluated: int) -> float:
        return self.seconds * (training_views + _EVALUATION_COST * evaluated)


def image_cost(backbone: BackboneRecord, side: int, most_images: int, bf16: bool = False, tries: int = 2) -> ImageCost:
    with torch.random.fork_rng(devices=[]), threads_apart(bf16):
        encoder = family(backbone.family).build(backbone.architecture).to(memory_format=torch.channels_last)
        count = max(2, min(_PIXELS_TIMED // side**2, most_images))
        images = torch.rand(count + 1, side, side, 3).permute(0, 3, 1, 2)
        # The weights and their copies in bf16 are kept too, whatever the batch, and drop out of the difference.
        with_one_more = _kept_bytes(encode(encoder, images, bf16))
        images, timings = images[:count].clone(), []
        for _ in range(tries):
            began = time.perf_counter()
            features = encode(encoder, images, bf16)
            forward = time.perf_counter() - began
            kept = _kept_bytes(features)
            began = time.perf_counter()
            features.sum().backward()
            timings.append(forward + time.perf_counter() - began)
    return ImageCost(min(timings) / count, _STEP_PEAK * (with_one_more - kept))


def _kept_bytes(result: Tensor) -> int:
    """What its graph holds for the backward pass. Hooks on saved tensors would change which attention runs."""
    sizes, seen, waiting = {}, set(), [result.grad_fn]
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        for saved in (getattr(node, name) for name in dir(node) if name.startswith(("_saved_", "saved_tensors"))):
            for tensor in saved if isinstance(saved, tuple) else (saved,):
                if isinstance(tensor, Tensor):
                    sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
    return sum(sizes.values())


def fixed_bytes(backbone: BackboneRecord) -> float:
    """What a process that trains this backbone takes without any image."""
    return LIBRARY_BYTES + 4 * weight_bytes(backbone)


def weight_bytes(backbone: BackboneRecord) -> int:
    with torch.random.fork_rng(devices=[]):
        return sum(tensor.nbytes for tensor in family(backbone.family).build(backbone.architecture).parameters())

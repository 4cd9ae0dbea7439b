"""The memory that a training step takes on this CPU, from trying the backbone on a few images."""

from dataclasses import dataclass

import torch
from torch import Tensor

from skcl.model.backbones.families import family
from skcl.model.backbones.record import BackboneRecord
from skcl.model.pixels import encode

LIBRARY_BYTES = 1.2e9
# The rest of the memory is for the images and for other programs.
MEMORY_SHARE = 0.7
# A step's peak, over what its backward pass keeps.
_STEP_PEAK = 1.3


@dataclass(frozen=True)
class StepMemory:
    """Bytes: what a process that trains takes without any image, and what each view of an image adds to its peak."""

    fixed: float
    per_view: float


def step_memory(backbone: BackboneRecord, side: int, bf16: bool = False) -> StepMemory:
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        encoder = family(backbone.family).build(backbone.architecture).to(memory_format=torch.channels_last)
        # The weights and their copies in bf16 are kept too, whatever the batch, and drop out of the difference.
        two, three = (
            _kept_bytes(encode(encoder, torch.rand(count, side, side, 3).permute(0, 3, 1, 2), bf16)) for count in (2, 3)
        )
    weights = sum(tensor.nbytes for tensor in encoder.parameters())
    return StepMemory(LIBRARY_BYTES + 4 * weights, _STEP_PEAK * (three - two))


def weight_bytes(backbone: BackboneRecord) -> int:
    with torch.random.fork_rng(devices=[]):
        return sum(tensor.nbytes for tensor in family(backbone.family).build(backbone.architecture).parameters())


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

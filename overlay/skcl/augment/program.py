"""A view as a program: operations in order, each with the images that it acts on and their parameters.

Programs are drawn on the host for a whole epoch, so the result depends on neither the device nor the chunk size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Operation = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Step:
    """`parameters` is [N] or [N, K]. `chosen` is bool [N], or None for every image."""

    operation: Operation
    parameters: np.ndarray
    chosen: np.ndarray | None = None


def run_program(program: Sequence[Step], images: Tensor, rows: np.ndarray) -> Tensor:
    """Augment `images` uint8 [M, 3, S, S], which are the program's images number `rows` int [M]."""
    images = images.clone(memory_format=torch.contiguous_format)
    for step in program:
        if step.chosen is None:
            images = step.operation(images, to_device(step.parameters[rows], images.device))
        elif len(group := np.flatnonzero(step.chosen[rows])):
            index = to_device(group, images.device)
            parameters = to_device(step.parameters[rows[group]], images.device)
            images.index_copy_(0, index, step.operation(images.index_select(0, index), parameters))
    return images


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device, non_blocking=True)

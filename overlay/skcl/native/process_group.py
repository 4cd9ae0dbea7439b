"""Several processes on one run, through torch.distributed.

Each augments and encodes its share of every batch. The features are then gathered, and all of them run the heads and
the method on the whole batch. So a contrastive loss sees every image, and a method's state stays the same everywhere.
"""

import atexit
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

Value = TypeVar("Value")


@dataclass(frozen=True)
class ProcessGroup:
    """With one process, every operation gives back what it is given. The leader alone writes the run."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, count: int) -> np.ndarray:
        """This process's places among `count`. All shares are equally long, and repeat the first places if need be."""
        return np.arange(self.rank, -(-count // self.size) * self.size, self.size) % count

    def gather(self, part: Tensor, count: int) -> Tensor:
        """All `count` rows in order, from each process's `share` of them. The gradient flows back into this one's."""
        if self.size == 1:
            return part
        parts = [torch.empty_like(part, memory_format=torch.contiguous_format) for _ in range(self.size)]
        dist.all_gather(parts, part.detach().contiguous())
        if part.requires_grad:
            # Gradients are averaged over the processes, and this share's comes from one of them alone.
            part.register_hook(lambda gradient: gradient * self.size)
            parts[self.rank] = part
        return torch.stack(parts, dim=1).flatten(0, 1)[:count]

    def average(self, tensors: Iterable[Tensor | None]) -> None:
        """In place."""
        if self.size == 1 or not (present := [one for one in tensors if one is not None and one.is_floating_point()]):
            return
        flat = torch.cat([tensor.flatten() for tensor in present])
        dist.all_reduce(flat)
        for tensor, total in zip(present, flat.split([tensor.numel() for tensor in present]), strict=True):
            tensor.copy_(total.view(tensor.shape) / self.size)

    def from_leader(self, value: Value) -> Value:
        if self.size == 1:
            return value
        values = [value]
        dist.broadcast_object_list(values)
        return values[0]

    def from_each(self, value: Value) -> list[Value]:
        """In the order of their ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        if self.size > 1:
            dist.barrier()


def join_group(device: torch.device) -> ProcessGroup:
    """The processes that torchrun, or a sweep on Slurm, has started with this one."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return ProcessGroup()
    if not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)
    return ProcessGroup(dist.get_rank(), dist.get_world_size())

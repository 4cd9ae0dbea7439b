"""How a step is executed: memory and compilation."""

import ctypes
import platform
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from skcl.data.streaming import machine_memory
from skcl.errors import UserError
from skcl.native.batches import Batch
from skcl.native.objective import Forward, Objective

# glibc's names for the options of mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_COMPILED_VARIANTS = 256
# What ResNet-32 keeps for its backward pass, in fp32.
_ACTIVATION_BYTES_PER_PIXEL = 2400


def check_step_fits(batch_size: int, image_size: int, device: torch.device) -> None:
    """A GPU that runs out of memory raises an error. On a CPU the system kills the process without a word."""
    per_image = 3 * image_size**2 * _ACTIVATION_BYTES_PER_PIXEL
    if device.type == "cpu" and batch_size * per_image > (memory := machine_memory()):
        raise UserError(
            f"A batch of {batch_size} at {image_size}×{image_size} needs about {batch_size * per_image / 1e9:.0f} GB, "
            f"and this machine has {memory / 1e9:.0f}. Use --batch-size {max(1, memory // 2 // per_image)} "
            "or a smaller --image-size."
        )


def configure(device: torch.device) -> None:
    """Process-wide settings for speed and for repeatable bits."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = False, True
    elif platform.libc_ver()[0] == "glibc":
        # By default every activation is mapped afresh and zeroed by the kernel, step after step. Keep the memory.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@cache
def compiled_forward(device_type: str, backend: Any = "inductor") -> Callable[[Objective, Batch], Forward]:
    """The objective as one graph. It takes the module as an argument, so a new seed needs no new compilation."""
    torch._dynamo.config.recompile_limit = _COMPILED_VARIANTS
    options: dict[str, Any] | None = None
    if backend == "inductor":
        # Kernels that were chosen by timing could round differently in the next process.
        options = {"deterministic": True, "triton.cudagraphs": device_type == "cuda"}
    return torch.compile(Objective.forward, fullgraph=True, dynamic=False, backend=backend, options=options)

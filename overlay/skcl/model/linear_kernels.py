"""Linear layers in fp32 on AMD's processors with AVX-512.

torch gives them to MKL, which runs there at half the speed of oneDNN. They are most of a vision transformer's work.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

# Multiplications, below which changing the layout costs more than it saves.
_SMALLEST_PRODUCT = 2**24


def fastest_linears(encoder: nn.Module, inputs: Tensor) -> AbstractContextManager[Any]:
    """For a pass without gradients. A graph that is being recorded keeps torch's own operators."""
    is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()
    if is_recorded or torch.is_grad_enabled() or not inputs.is_cpu or torch.is_autocast_enabled("cpu"):
        return nullcontext()
    if _mkl_is_slow() and any(isinstance(module, nn.Linear) for module in encoder.modules()):
        return _ByOneDNN()
    return nullcontext()


def _mkl_is_slow() -> bool:
    """bf16 without AMX marks Zen 4 and its successors, and of Intel's processors only Cooper Lake."""
    has_onednn = torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)
    return has_onednn and torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported()


class _ByOneDNN(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (_linear if func is linear else func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if input.dtype != torch.float32 or input.numel() * len(weight) < _SMALLEST_PRODUCT:
        return linear(input, weight, bias)
    return linear(input.contiguous().to_mkldnn(), weight, bias).to_dense()

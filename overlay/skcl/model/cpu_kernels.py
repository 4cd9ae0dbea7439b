"""A vision transformer's two main operations, on AMD's processors with AVX-512, where torch's own choices are slow.

Linear layers in fp32 go to MKL, which runs there at half the speed of oneDNN. Fused attention in bf16 takes three
times as long, forward and back, as its two matrix products and softmax do.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

# Multiplications, below which changing the layout costs more than it saves.
_SMALLEST_PRODUCT = 2**24
# Plain attention keeps a weight for each pair of tokens. Up to here, that is a small part of a step's memory.
_MOST_TOKENS = 300


def fastest_linears(encoder: nn.Module, inputs: Tensor) -> AbstractContextManager[Any]:
    """For a pass in fp32 without gradients."""
    if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or not _pays(encoder, inputs):
        return nullcontext()
    return _Replacing(linear, _linear)


def fastest_attention(encoder: nn.Module, inputs: Tensor) -> AbstractContextManager[Any]:
    """For a pass in bf16 with gradients."""
    if not (torch.is_grad_enabled() and _pays(encoder, inputs)):
        return nullcontext()
    return _Replacing(scaled_dot_product_attention, _attention)


def _pays(encoder: nn.Module, inputs: Tensor) -> bool:
    """A graph that is being recorded keeps torch's own operators."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or not inputs.is_cpu:
        return False
    return _is_zen() and any(isinstance(module, nn.Linear) for module in encoder.modules())


def _is_zen() -> bool:
    """bf16 without AMX marks Zen 4 and its successors, and of Intel's processors only Cooper Lake."""
    has_onednn = torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)
    return has_onednn and torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported()


class _Replacing(TorchFunctionMode):
    def __init__(self, slow: Callable[..., Tensor], fast: Callable[..., Tensor]) -> None:
        super().__init__()
        self.slow, self.fast = slow, fast

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (self.fast if func is self.slow else func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if input.dtype != torch.float32 or input.numel() * len(weight) < _SMALLEST_PRODUCT:
        return linear(input, weight, bias)
    return linear(input.contiguous().to_mkldnn(), weight, bias).to_dense()


def _attention(query: Tensor, key: Tensor, value: Tensor, *more: Any, **options: Any) -> Tensor:
    """A mask, dropout or any other option but the scale leaves it to torch."""
    others = (*more, *(option for name, option in options.items() if name != "scale"))
    has_options = any(isinstance(option, Tensor) or option for option in others)
    # Activation checkpointing sets these hooks. It repeats the pass later, with torch's own operators.
    may_be_repeated = torch._C._autograd._top_saved_tensors_default_hooks(False) is not None
    if has_options or may_be_repeated or key.shape[-2] > _MOST_TOKENS:
        return scaled_dot_product_attention(query, key, value, *more, **options)
    if (scale := options.get("scale")) is None:
        scale = query.shape[-1] ** -0.5
    return ((query * scale) @ key.mT).softmax(dim=-1) @ value

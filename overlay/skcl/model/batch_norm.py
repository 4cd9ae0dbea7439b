"""Batch normalisation whose statistics stay exact in the channels-last layout on a CPU.

There torch adds a channel's values one by one in fp32. A batch has 786,432 of them, and the variance loses four digits.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm


class BatchNorm(nn.BatchNorm2d):
    """`nn.BatchNorm2d`, with the same state. It differs only in an uncompiled training step on a CPU."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def forward(self, maps: Tensor) -> Tensor:
        channels_last = maps.is_contiguous(memory_format=torch.channels_last) and not maps.is_contiguous()
        if not (self.training and maps.is_cpu and channels_last) or torch.compiler.is_compiling():
            return super().forward(maps)
        with torch.no_grad():
            mean, variance = _statistics(maps, self.weight.dtype)
            count = maps.numel() // len(mean)
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * count / (count - 1), self.momentum)
            self.num_batches_tracked.add_(1)
        return _Normalise.apply(maps, self.weight, self.bias, mean, variance, self.eps)


def _statistics(maps: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance [C], from those of each position, which are sums over the images alone."""
    images = maps.movedim(1, -1).flatten(1)
    # Running statistics in `dtype` are what makes torch answer in it, and not in bf16.
    unused = images.new_zeros(2, images.shape[1], dtype=dtype)
    statistics = torch.batch_norm_update_stats(images, unused[0], unused[1], 0)
    means, variances = (part.view(-1, maps.shape[1]) for part in statistics)
    mean = means.mean(dim=0)
    return mean, (variances + (means - mean).square()).mean(dim=0)


class _Normalise(torch.autograd.Function):
    """torch's own kernels, given the batch's statistics."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, eps: float) -> Tensor:
        ctx.save_for_backward(maps, weight, mean, (var + eps).rsqrt())
        ctx.eps = eps
        return batch_norm(maps, mean, var, weight, bias, training=False, eps=eps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, weight, mean, inverse_deviation = ctx.saved_tensors
        gradients = torch.ops.aten.native_batch_norm_backward(
            gradient, maps, weight, None, None, mean, inverse_deviation, True, ctx.eps, [True] * 3
        )
        return *gradients, None, None, None

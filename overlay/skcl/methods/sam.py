"""Sharpness-aware minimisation (Foret et al., ICLR 2021), as Rangwani et al. (NeurIPS 2022) apply it to a long tail."""

from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor

from skcl import options
from skcl.methods.base import Batch
from skcl.methods.la import LogitAdjustment
from skcl.model.network import Network


class SharpnessAware(LogitAdjustment):
    """Logit adjustment, with the gradient taken at w + ρ·g/‖g‖, where g is the gradient at w."""

    class Options(options.Options):
        rho: float = Field(0.05, gt=0, description="ρ: how far uphill the second pass looks")

    @torch.no_grad()
    def compute_gradients(self, batch: Batch, network: Network, backward: Callable[[Batch], Tensor]) -> None:
        backward(batch)
        weights = [weight for weight in (*network.parameters(), *self.parameters()) if weight.grad is not None]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        # The batch statistics are put back too, so that they are those of the weights that are kept.
        kept = [(tensor, tensor.clone()) for tensor in (*weights, *network.buffers())]
        scale = self.options.rho / (torch.nn.utils.get_total_norm(gradients) + 1e-12)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.addcmul_(gradient, scale)
        backward(batch)
        for tensor, before in kept:
            tensor.copy_(before)

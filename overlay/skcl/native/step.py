"""A step's forward pass, which is the part that is compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from skcl.methods.base import Batch, Method, overrides
from skcl.model.network import Network

# The loss, and the fields of `Outputs` if the method has an `uncompiled_loss`.
Forward = tuple[Tensor, tuple[Tensor, ...]]


class Objective(nn.Module):
    """For the built-in methods it is static in shape and free of host reads, so it compiles to one graph."""

    def __init__(self, network: Network, method: Method, bf16: bool = False) -> None:
        super().__init__()
        self.network, self.method, self.bf16 = network, method, bf16
        self.gives_outputs = overrides(type(method), "uncompiled_loss")

    def forward(self, batch: Batch) -> Forward:
        return self.from_features(self.network.encode(batch.inputs, self.bf16), batch)

    def from_features(self, features: Tensor, batch: Batch) -> Forward:
        outputs = self.network(features, len(self.method.views))
        return self.method.loss(outputs, batch), tuple(outputs) if self.gives_outputs else ()


def inductor_options(device_type: str) -> dict[str, Any]:
    # Kernels that were chosen by timing could round differently in the next process.
    return {"deterministic": True, "triton.cudagraphs": device_type == "cuda"}


@cache
def compiled_forward(device_type: str, backend: Any = "inductor") -> Callable[[Objective, Batch], Forward]:
    """The objective as one graph. It takes the module as an argument, so a new seed needs no new compilation."""
    options = inductor_options(device_type) if backend == "inductor" else None
    return torch.compile(Objective.forward, fullgraph=True, dynamic=False, backend=backend, options=options)

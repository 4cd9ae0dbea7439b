"""Focal loss (Lin et al., "Focal Loss for Dense Object Detection", ICCV 2017), on a softmax."""

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from skcl import options
from skcl.methods.base import Batch, Method
from skcl.model.network import Outputs


class Focal(Method):
    """-(1 - p)^γ · log p, where p is the probability of the right class."""

    class Options(options.Options):
        gamma: float = Field(2.0, ge=0, description="γ: how strongly images that are already right are discounted")

    reads = ()

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        surprise = cross_entropy(outputs.logits, batch.labels, reduction="none")
        # Away from 0, where the power has no finite gradient for γ below 1.
        doubt = (-(-surprise).expm1()).clamp(min=1e-12)
        return (doubt**self.options.gamma * surprise).mean()

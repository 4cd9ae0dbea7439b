"""Focal loss (Lin et al., "Focal Loss for Dense Object Detection", ICCV 2017)."""

from typing import Literal

from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from skcl import options
from skcl.methods.base import Batch, Method
from skcl.model.network import Outputs


class Focal(Method):
    """-(1 - p)^γ · log p, where p is the probability of the right answer.

    Each class has a sigmoid that answers yes or no, and an image's loss is the sum over the classes.
    """

    class Options(options.Options):
        gamma: float = Field(2.0, ge=0, description="γ: how strongly answers that are already right are discounted")
        activation: Literal["sigmoid", "softmax"] = Field(
            "sigmoid", description="One answer for each class, summed; or one for the image"
        )

    reads = ()

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        if self.options.activation == "sigmoid":
            surprise = binary_cross_entropy_with_logits(outputs.logits, batch.target, reduction="none")
        else:
            surprise = cross_entropy(outputs.logits, batch.labels, reduction="none")[:, None]
        # Away from 0, where the power has no finite gradient for γ below 1.
        doubt = (-(-surprise).expm1()).clamp(min=1e-12)
        return (doubt**self.options.gamma * surprise).sum(dim=1).mean()

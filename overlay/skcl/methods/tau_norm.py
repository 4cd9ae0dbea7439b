"""τ-normalisation (Kang et al., "Decoupling Representation and Classifier for Long-Tailed Recognition", ICLR 2020)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from skcl import options
from skcl.errors import UserError
from skcl.methods.base import Method, Task
from skcl.model.network import Network, Outputs


class TauNorm(Method):
    """Divide each class's weight vector w by ‖w‖^τ, and drop the bias."""

    class Options(options.Options):
        tau: float = Field(1.0, ge=0, description="τ: 1 gives every class's weights the same length")

    weight: Tensor  # [C, F]

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("weight", torch.zeros(len(task.class_names), task.feature_dim))

    def start_from(self, network: Network) -> None:
        if not isinstance(network.classifier, nn.Linear):
            raise UserError(
                "tau_norm needs a linear classifier, since a cosine classifier's weights are normalised already. "
                "Use posthoc_la, or train with --set classifier=linear."
            )
        weight = network.classifier.weight
        self.weight.copy_(weight / weight.norm(dim=1, keepdim=True) ** self.options.tau)

    def scores(self, outputs: Outputs) -> Tensor:
        return outputs.features @ self.weight.T

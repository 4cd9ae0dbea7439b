"""LDAM-DRW (Cao et al., "Learning Imbalanced Datasets with Label-Distribution-Aware Margin Loss", NeurIPS 2019)."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from skcl import options
from skcl.errors import UserError
from skcl.losses.class_weights import effective_number_weights
from skcl.methods.base import Batch, Method, Task
from skcl.model.network import Network, Outputs


class LdamDrw(Method):
    """The right class's cosine must win by a margin in proportion to n^(-1/4). Late epochs weigh the classes."""

    class Options(options.Options):
        largest_margin: float = Field(0.5, ge=0, description="Of the rarest class")
        beta: float = Field(0.9999, ge=0, lt=1, description="β, of the weights by effective number")
        reweighting_share: float = Field(0.8, ge=0, le=1, description="The weights act from this share of the run")

    defaults = {"classifier": "cosine"}
    reads = ()

    weights: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("weights", torch.ones_like(self.class_counts), persistent=False)

    @classmethod
    def check(cls, task: Task) -> None:
        if task.settings.classifier != "cosine":
            raise UserError("LDAM's margins are between cosines, so it needs classifier=cosine.")

    def begin_epoch(self, epoch: int, network: Network) -> None:
        if epoch >= round(self.options.reweighting_share * self.task.epochs):
            self.weights.copy_(effective_number_weights(self.class_counts, self.options.beta))

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        margins = self.options.largest_margin * (self.class_counts.min() / self.class_counts) ** 0.25
        logits = outputs.logits - self.settings.cosine_scale * margins * batch.target
        # Divided by the batch's weights, as the authors' code does.
        return cross_entropy(logits, batch.labels, weight=self.weights)

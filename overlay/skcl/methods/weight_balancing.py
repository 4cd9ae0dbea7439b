"""Weight balancing (Alshammari et al., "Long-Tailed Recognition via Weight Balancing", CVPR 2022)."""

import math
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, cross_entropy

from skcl import options
from skcl.errors import UserError
from skcl.losses.class_weights import effective_number_weights
from skcl.methods.base import Batch, Method, Task
from skcl.model.network import Network, Outputs


class WeightBalancing(Method):
    """Cross-entropy under weight decay. Then the classifier alone goes on, with class weights and under MaxNorm.

    The second stage has its authors' settings, and their loss: the binary cross-entropy of each class's softmax
    probability. As in their paper, MaxNorm acts after every step.
    """

    class Options(options.Options):
        balancing_epochs: int = Field(10, gt=0, description="Of the second stage, in which the rate falls as a cosine")
        balancing_decay: float = Field(0.1, ge=0, description="The weight decay of that stage")
        beta: float = Field(0.9999, ge=0, lt=1, description="β, of its weights by effective number")
        radius_share: float = Field(
            0.1,
            ge=0,
            le=1,
            description="MaxNorm's radius, from the first stage's shortest class (0) to its longest (1)",
        )

    defaults = {"classifier": "linear"}
    reads = ()

    radius: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("radius", torch.zeros(()))

    @classmethod
    def check(cls, task: Task) -> None:
        if task.settings.classifier != "linear":
            raise UserError("MaxNorm bounds the length of each class's weights, so it needs classifier=linear.")

    @classmethod
    def extra_epochs(cls, options: Any) -> int:
        return options.balancing_epochs

    def new_optimizer(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        self.optimizer = super().new_optimizer(groups)
        return self.optimizer

    def begin_epoch(self, epoch: int, network: Network) -> None:
        self.balancing = epoch >= self.task.epochs
        if self.balancing:
            network.requires_grad_(False)
            network.classifier.requires_grad_(True)
        if epoch == self.task.epochs:
            lengths = network.classifier.weight.detach().norm(dim=1)
            self.radius.copy_(lengths.min().lerp(lengths.max(), self.options.radius_share))
            for parameter in network.classifier.parameters():
                self.optimizer.state.pop(parameter, None)

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        if not self.balancing:
            return cross_entropy(outputs.logits, batch.target)
        weights = batch.target @ effective_number_weights(self.class_counts, self.options.beta)
        return binary_cross_entropy(outputs.logits.softmax(dim=1), batch.target, weights[:, None])

    def after_step(self, network: Network) -> None:
        if self.balancing:
            weight = network.classifier.weight
            weight.mul_((self.radius / weight.norm(dim=1, keepdim=True).clamp(min=1e-12)).clamp(max=1))

    def learning_rate(self, epoch: int, scheduled: float) -> float:
        if not self.balancing:
            return scheduled
        progress = (epoch - self.task.epochs) / self.options.balancing_epochs
        return self.settings.learning_rate * math.cos(math.pi / 2 * progress) ** 2

    def epoch_weight_decay(self, epoch: int, usual: float) -> float:
        return self.options.balancing_decay if self.balancing else usual

"""Multinomial logistic regression on frozen features, in which every class weighs the same."""

from collections.abc import Mapping

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from skcl import options
from skcl.methods.base import Method, Task
from skcl.model.network import Outputs

_MOST_STEPS = 100
# A step that gains less of the mean loss is the last.
_TOLERANCE = 1e-6
# About the size of one direction of the features. A bias on that scale leaves the problem better conditioned.
_BIAS_RATE = 0.1


class Logistic(Method):
    """The features are centred and scaled to a mean length of 1. It minimises, with L-BFGS::

    Σ_i N/(C·n_i) · CE(W·x_i + b, y_i) + penalty/2 · ‖W‖²
    """

    class Options(options.Options):
        penalty: float = Field(0.01, gt=0, description="The weight of the squared weights, beside the summed loss")

    recipe = "frozen"
    reads = ()
    stepless = True

    weight: Tensor  # [F, C]
    bias: Tensor  # [C]

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("weight", torch.zeros(task.feature_dim, len(task.class_names)))
        self.register_buffer("bias", torch.zeros(len(task.class_names)))

    def fit(self, features: Tensor, labels: Tensor) -> Mapping[str, float] | None:
        counts = torch.bincount(labels, minlength=len(self.bias))
        shares = 1 / (counts[labels] * counts.count_nonzero()).to(features)
        centre = shares @ features
        length = (features - centre).norm(dim=1).mean().clamp(min=1e-12)
        inputs, absent = (features - centre) / length, counts.clamp(max=1).log()
        weight, bias = (torch.zeros_like(part, requires_grad=True) for part in (self.weight, self.bias))
        optimizer = torch.optim.LBFGS(
            [weight, bias],
            max_iter=_MOST_STEPS,
            tolerance_change=_TOLERANCE,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            losses = cross_entropy(inputs @ weight + _BIAS_RATE * bias + absent, labels, reduction="none")
            total = shares @ losses + self.options.penalty / (2 * len(labels)) * weight.square().sum()
            total.backward()
            return total

        optimizer.step(loss)
        self.weight.copy_(weight.detach() / length)
        self.bias.copy_(_BIAS_RATE * bias.detach() - centre @ self.weight)
        return None

    def scores(self, outputs: Outputs) -> Tensor:
        return outputs.features @ self.weight + self.bias

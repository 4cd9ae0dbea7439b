"""Post-hoc logit adjustment (Menon et al., "Long-Tail Learning via Logit Adjustment", ICLR 2021)."""

from pydantic import Field
from torch import Tensor

from skcl import options
from skcl.methods.base import Method
from skcl.model.network import Outputs


class PosthocLogitAdjustment(Method):
    """Predict from logits - τ·log(prior), with a model that was trained without adjustment."""

    class Options(options.Options):
        tau: float = Field(1.0, ge=0, description="τ: 1 removes the whole of the training prior")

    def scores(self, outputs: Outputs) -> Tensor:
        return outputs.logits - self.options.tau * (self.class_counts / self.class_counts.sum()).log()

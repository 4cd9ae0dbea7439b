"""Logit adjustment (Menon et al., ICLR 2021), which with τ = 1 is balanced softmax (Ren et al., NeurIPS 2020)."""

from torch import Tensor

from skcl.losses.labels import adjusted_cross_entropy
from skcl.methods.base import Batch, Method
from skcl.model.network import Outputs


class LogitAdjustment(Method):
    """Train on logits + τ·log(prior), and predict from the logits alone."""

    reads = ("logit_tau",)

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        return adjusted_cross_entropy(outputs.logits, batch.target, self.class_counts, self.settings.logit_tau)

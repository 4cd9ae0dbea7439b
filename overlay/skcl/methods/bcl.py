"""Balanced Contrastive Learning (Zhu et al., CVPR 2022)."""

from pydantic import Field
from torch import Tensor

from skcl import options
from skcl.losses.balanced_contrastive import balanced_contrastive_loss
from skcl.losses.labels import adjusted_cross_entropy
from skcl.methods.base import Batch, Method
from skcl.model.network import Outputs
from skcl.options import Weight


class BCL(Method):
    """2·CE + 0.6·L_BCL: a logit-adjusted classifier on one view, and a class-balanced contrast of two more."""

    class Options(options.Options):
        ce_weight: Weight = Field(2.0, description="Of the cross-entropy († in `own`)")
        contrastive_weight: Weight = Field(0.6, description="Of L_BCL, and of Eq. 1 †")
        class_complement: bool = Field(True, description="Prototypes are candidates in L_BCL. Native only")

    recipe = "own"
    defaults = {"classifier": "cosine"}
    views = ("classifier", "contrastive", "contrastive")
    heads = ("projection", "prototypes")

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        return self.objective(outputs, batch.labels, self.target(outputs, batch))

    def target(self, outputs: Outputs, batch: Batch) -> Tensor:
        """[B, C]: what the classifier is to predict."""
        return batch.target

    def objective(self, outputs: Outputs, labels: Tensor, target: Tensor) -> Tensor:
        settings, options = self.settings, self.options
        classification = adjusted_cross_entropy(outputs.logits, target, self.class_counts, settings.logit_tau)
        contrast = balanced_contrastive_loss(
            outputs.embeddings, outputs.prototypes, labels, settings.temperature, options.class_complement
        )
        return options.ce_weight * classification + options.contrastive_weight * contrast

"""Balanced Contrastive Learning (Zhu et al., CVPR 2022)."""

from collections.abc import Collection
from typing import ClassVar

from torch import Tensor

from skcl.losses.balanced_contrastive import balanced_contrastive_loss
from skcl.losses.labels import adjusted_cross_entropy
from skcl.methods.base import Batch, Method
from skcl.model.network import Outputs


class BCL(Method):
    """2·CE + 0.6·L_BCL: a logit-adjusted classifier on one view, and a class-balanced contrast of two more."""

    recipe = "own"
    defaults = {"classifier": "cosine", "cutmix_probability": 0.0}
    reads: ClassVar[Collection[str] | None] = ("adjustment", "contrast", "bcl")
    views = ("classifier", "contrastive", "contrastive")
    heads = ("projection", "prototypes")

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        return self.objective(outputs, batch.labels, self.target(outputs, batch))

    def target(self, outputs: Outputs, batch: Batch) -> Tensor:
        """[B, C]: what the classifier is to predict."""
        return batch.target

    def objective(self, outputs: Outputs, labels: Tensor, target: Tensor) -> Tensor:
        settings = self.settings
        classification = adjusted_cross_entropy(outputs.logits, target, self.class_counts, settings.logit_tau)
        contrast = balanced_contrastive_loss(
            outputs.embeddings, outputs.prototypes, labels, settings.temperature, settings.class_complement
        )
        return settings.ce_weight * classification + settings.contrastive_weight * contrast

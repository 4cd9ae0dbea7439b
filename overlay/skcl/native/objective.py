"""The training objective: 2·CE_fine + 0.5·CE_coarse + 0.6·(L_BCL + w·L_Eq1), with the recipe's weights."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from skcl.method.balanced_contrastive import balanced_contrastive_loss
from skcl.method.correction import corrected_labels
from skcl.method.labels import adjusted_cross_entropy, one_hot
from skcl.model.network import Network
from skcl.native.batches import Batch
from skcl.settings import Settings
from skcl.training.guide import GraphGuide


class Forward(NamedTuple):
    """The loss, and what the user's own term is given."""

    loss: Tensor
    views: Tensor  # [B, 2, D]
    prototypes: Tensor  # [C, D]
    logits: Tensor  # [B, C]


class Objective(nn.Module):
    """Static in shape and free of host reads, so that it compiles to one graph."""

    class_counts: Tensor

    def __init__(
        self,
        network: Network,
        guide: GraphGuide | None,
        class_counts: np.ndarray,
        settings: Settings,
        bf16: bool = False,
    ) -> None:
        super().__init__()
        self.network, self.guide, self.settings, self.bf16 = network, guide, settings, bf16
        self.register_buffer("class_counts", torch.tensor(class_counts).float(), persistent=False)

    def forward(self, batch: Batch) -> Forward:
        network, guide, settings = self.network, self.guide, self.settings
        size = len(batch.labels)
        # One pass for all three views, so that they share their batch statistics.
        features = network.encode(batch.images, self.bf16)
        projections, raw_prototypes = network.projection_head(features), network.prototypes()
        views = normalize(projections[size:], dim=1).unflatten(0, (2, size)).transpose(0, 1)
        prototypes = normalize(raw_prototypes, dim=1)
        logits = network.classifier(features[:size])

        target = self._target(batch, projections[:size], raw_prototypes)
        loss = settings.ce_weight * adjusted_cross_entropy(logits, target, self.class_counts, settings.logit_tau)
        contrastive = balanced_contrastive_loss(
            views, prototypes, batch.labels, settings.temperature, settings.class_complement
        )
        if guide is not None:
            coarse_prototypes = None
            if network.coarse_head is not None:
                coarse_logits, coarse_prototypes = network.coarse_head(features[:size])
                loss = loss + settings.coarse_weight * guide.coarse_loss(coarse_logits, target)
            if settings.graph_weight > 0:
                eq1 = guide.graph_loss(views, prototypes, coarse_prototypes, batch.labels)
                contrastive = contrastive + settings.graph_weight * eq1
            if settings.adaptive:
                guide.observe(views, batch.labels)
        return Forward(loss + settings.contrastive_weight * contrastive, views, prototypes, logits)

    def _target(self, batch: Batch, projections: Tensor, raw_prototypes: Tensor) -> Tensor:
        """[B, C]: the label, mixed by area, corrected, then smoothed."""
        settings, counts = self.settings, self.class_counts
        target = one_hot(batch.labels, len(counts), counts.dtype)
        if settings.cutmix_probability > 0:
            share = batch.pasted_share.to(counts.dtype)
            target = (1 - share) * target + share * one_hot(batch.pasted_labels, len(counts), counts.dtype)
            if settings.correction_scale > 0:
                scale = settings.correction_scale * batch.correcting.to(counts.dtype)
                target = corrected_labels(target, projections, raw_prototypes, counts, settings.correction_topk, scale)
        return self.guide.smooth(target) if self.guide is not None and settings.smoothing > 0 else target

"""`lda_counts` with each class's text, whose weight follows the class's size too.

The nearest published method is GDA (Wang et al., ICLR 2024), which gives the text one weight for all classes.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize

from skcl.methods.base import Task
from skcl.methods.lda_counts import LDACounts
from skcl.methods.out_of_fold import FOLDS, Fold, HeldOut, fit_weights
from skcl.methods.zero_shot import ZeroShot


class TextPrior(LDACounts, ZeroShot):
    """With t_c the zero-shot score of the centred image::

        logit_c = (w₁ + w₂/n_c)·s_c + (w₃ + w₄/n_c)·t_c + w₅/n_c

    A class with no image has w₆·t_c + w₇. To fit those two, each held-out image meets a fifth of the classes as if
    they had none.
    """

    class Options(LDACounts.Options, ZeroShot.Options):
        pass

    first_weights = (1, 0, 1, 0, 0)

    empty_weights: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("empty_weights", torch.tensor([1.0, 0.0]))

    def factors(self, features: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [*super().factors(features), (normalize((features - self.centre) @ self.projection, dim=1), self.texts)]

    def fit(self, features: Tensor, labels: Tensor) -> Mapping[str, float] | None:
        ZeroShot.fit(self, features, labels)
        return super().fit(features, labels)

    def fit_to_folds(self, folds: list[Fold]) -> dict[str, float]:
        measures = super().fit_to_folds(folds)
        if self.class_counts.all():
            return measures
        scale, bias = weights = fit_weights(folds, self._as_if_empty, (1, 0))
        self.empty_weights.copy_(torch.from_numpy(weights))
        return measures | {"w6": float(scale), "w7": float(bias)}

    def logits(self, scores: list[Tensor], counts: Tensor) -> Tensor:
        scale, bias = self.empty_weights.to(scores[1])
        return torch.where(counts > 0, super().logits(scores, counts), scale * scores[1] + bias)

    def _as_if_empty(self, held: HeldOut) -> tuple[Tensor, Tensor]:
        text = held.scores[1]
        has_images = held.counts > 0
        is_hidden = has_images & ((held.places[:, None] + torch.arange(len(has_images))) % FOLDS == 0)
        terms = torch.stack([text, torch.ones_like(text)], dim=2) * is_hidden[..., None]
        known = super().logits(held.scores, held.counts).masked_fill(~has_images, -torch.inf)
        return terms, known.masked_fill(is_hidden, 0)

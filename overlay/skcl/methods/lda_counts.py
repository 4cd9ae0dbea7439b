"""`lda`, corrected for the sizes of the classes. A rare class's mean is noisy, so its images score too low."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize

from skcl.methods.base import Task
from skcl.methods.lda import LDA
from skcl.methods.out_of_fold import FOLDS, Fold, HeldOut, fit_weights, fold_numbers
from skcl.model.network import Outputs


class LDACounts(LDA):
    """With s_c the score of `lda` and n_c the class's training images::

        logit_c = (w₁ + w₂/n_c)·s_c + w₃/n_c

    The weights minimise the class-balanced cross-entropy of out-of-fold scores, which also calibrates the logits.
    """

    # Each kind of score has two weights, and the last is that of 1/n_c. These give `lda`.
    first_weights: tuple[float, ...] = (1, 0, 0)

    weights: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("weights", torch.tensor(self.first_weights, dtype=self.centre.dtype))

    def factors(self, features: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each kind of score, the images [B, D] and the classes [C, D] whose product it is."""
        whitened = normalize((features - self.centre) @ self.whitening, dim=1)
        return [(whitened, self.settings.cosine_scale * normalize(self.means, dim=1))]

    def fit(self, features: Tensor, labels: Tensor) -> Mapping[str, float] | None:
        numbers = torch.from_numpy(fold_numbers(labels.cpu().numpy(), self.task.groups)).to(labels.device)
        folds = []
        for number in range(FOLDS):
            known = numbers != number
            counts = torch.bincount(labels[known], minlength=len(self.means))
            # An image cannot be classified rightly in a fold that has no other of its class.
            if (held := ~known & (counts[labels] > 0)).any():
                super().fit(features[known], labels[known])
                factors = [(images.cpu(), classes.cpu()) for images, classes in self.factors(features[held])]
                folds.append(Fold(factors, counts.double().cpu(), labels[held].cpu()))
        # A class that is never held out is no candidate, or it would teach that classes of its size never occur.
        occurs = torch.zeros(len(self.means))
        for fold in folds:
            occurs[fold.labels] = 1
        folds = [fold._replace(counts=fold.counts * occurs) for fold in folds]
        return {**(super().fit(features, labels) or {}), **self.fit_to_folds(folds)}

    def fit_to_folds(self, folds: list[Fold]) -> dict[str, float]:
        weights = fit_weights(folds, count_terms, self.first_weights)
        self.weights.copy_(torch.from_numpy(weights))
        return {f"w{number}": weight for number, weight in enumerate(weights.tolist(), 1)}

    def scores(self, outputs: Outputs) -> Tensor:
        scores = [images @ classes.T for images, classes in self.factors(outputs.features)]
        return self.logits(scores, self.class_counts)

    def logits(self, scores: list[Tensor], counts: Tensor) -> Tensor:
        """[B, C], from each kind of `scores` [B, C]."""
        weights, inverse = self.weights.to(scores[0]), 1 / counts.clamp(min=1)
        weighted = (score * (weights[2 * k] + weights[2 * k + 1] * inverse) for k, score in enumerate(scores))
        return sum(weighted, weights[-1] * inverse)


def count_terms(held: HeldOut) -> tuple[Tensor, Tensor]:
    """What each weight multiplies [B, C, K], and an offset [C] that rules out the classes with no image."""
    inverse = (1 / held.counts.clamp(min=1)).expand_as(held.scores[0])
    terms = [term for score in held.scores for term in (score, score * inverse)]
    return torch.stack([*terms, inverse], dim=2), held.counts.clamp(max=1).log()

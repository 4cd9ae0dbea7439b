"""ProCo (Du et al., "Probabilistic Contrastive Learning for Long-Tailed Visual Recognition", TPAMI 2024)."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from skcl.errors import UserError
from skcl.losses.labels import adjusted_cross_entropy
from skcl.losses.von_mises_fisher import SMALLEST_DIMENSION, log_normaliser
from skcl.methods.base import Batch, Method, Task
from skcl.model.network import Network, Outputs

LARGEST_CONCENTRATION = 1e5


class ProCo(Method):
    """Each class is a von Mises-Fisher distribution, and an image is contrasted with endless draws from them all."""

    recipe = "own"
    reads = ("logit_tau", "projection_dim", "projection_hidden", "temperature")
    views = ("classifier", "contrastive", "contrastive")
    heads = ("projection",)

    sums: Tensor  # [2, C, D]: of each class's embeddings, in the last epoch and in this one
    seen: Tensor  # [2, C]: their numbers

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("sums", torch.zeros(2, len(task.class_names), task.settings.projection_dim))
        self.register_buffer("seen", torch.zeros(2, len(task.class_names)))

    @classmethod
    def check(cls, task: Task) -> None:
        if task.settings.projection_dim < SMALLEST_DIMENSION:
            raise UserError(f"ProCo's Bessel term needs a projection_dim of {SMALLEST_DIMENSION} or more.")

    def begin_epoch(self, epoch: int, network: Network) -> None:
        for totals in (self.sums, self.seen):
            totals[0], totals[1] = totals[1], 0

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        embeddings, target = outputs.embeddings.flatten(0, 1), batch.target.repeat_interleave(2, dim=0)
        self.sums[1] += target.T @ embeddings.detach()
        self.seen[1] += target.sum(dim=0)
        counts, tau = self.class_counts, self.settings.logit_tau
        classification = adjusted_cross_entropy(outputs.logits, batch.target, counts, tau)
        return classification + adjusted_cross_entropy(self.contrastive_logits(embeddings), target, counts, tau)

    def contrastive_logits(self, embeddings: Tensor) -> Tensor:
        """[N, C]: g(‖κμ + z/τ‖) - g(κ), for unit `embeddings` z [N, D]."""
        dimension, temperature = embeddings.shape[1], self.settings.temperature
        means = self.sums.sum(dim=0).double() / self.seen.sum(dim=0).clamp(min=1)[:, None]
        length = means.norm(dim=1)
        # A class whose embeddings all agree has a length of 1, or just over by rounding.
        kappa = (dimension * length / (1 - length**2).clamp(min=0)).clamp(max=LARGEST_CONCENTRATION)
        cosines = embeddings.double() @ normalize(means, dim=1).T
        squared = kappa**2 + 2 * kappa * cosines / temperature + 1 / temperature**2
        return (log_normaliser(squared, dimension) - log_normaliser(kappa**2, dimension)).to(embeddings.dtype)

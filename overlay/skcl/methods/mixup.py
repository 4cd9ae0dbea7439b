"""mixup (Zhang et al., "mixup: Beyond Empirical Risk Minimization", ICLR 2018)."""

import torch
from pydantic import Field
from torch.distributions import Beta

from skcl import options
from skcl.methods.base import Batch
from skcl.methods.ce import CrossEntropy


class Mixup(CrossEntropy):
    """Cross-entropy on λ·a + (1 - λ)·b, inputs and labels alike, for random pairs of a batch and λ ~ Beta(α, α)."""

    class Options(options.Options):
        alpha: float = Field(1.0, gt=0, description="α: near 0 hardly mixes, and 1 makes λ uniform")

    def mix(self, batch: Batch) -> Batch:
        share = Beta(self.options.alpha, self.options.alpha).sample().item()
        other = torch.randperm(len(batch.labels)).to(batch.labels.device, non_blocking=True)
        return batch._replace(
            inputs=share * batch.inputs + (1 - share) * batch.inputs[other],
            target=share * batch.target + (1 - share) * batch.target[other],
        )

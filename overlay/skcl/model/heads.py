"""Classifiers, and the heads that map features and class weights into the contrastive space."""

from collections import OrderedDict
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

FEATURES = 64
HIDDEN = 512
COSINE_SCALE = 30

Norm = Literal["batch", "layer"]


class CosineClassifier(nn.Module):
    """30 times the cosine between features [N, 64] and each column of `weight` [64, C]."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(normalize(2 * torch.rand(FEATURES, classes) - 1, dim=0))

    def forward(self, features: Tensor) -> Tensor:
        return COSINE_SCALE * (normalize(features, dim=1) @ normalize(self.weight, dim=0))


def projection_head(inputs: int, outputs: int, norm: Norm) -> nn.Sequential:
    """[N, inputs] to [N, outputs], through 512 normalised units."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        expand=nn.Linear(inputs, HIDDEN),
        norm={"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}[norm](HIDDEN),
        relu=nn.ReLU(),
        project=nn.Linear(HIDDEN, outputs),
    )
    return nn.Sequential(layers)


class CoarseHead(nn.Module):
    """A cosine classifier over the superclasses, with its own prototype head.

    Its weights come from a forked generator, so variants with and without it share every other draw.
    """

    def __init__(self, superclasses: int, projection_dim: int, norm: Norm, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            # Offset, or these weights would repeat the first draws of the run's own generator.
            torch.default_generator.manual_seed(seed + 0x5EED_C0A2)
            self.classifier = CosineClassifier(superclasses)
            self.prototype_head = projection_head(FEATURES, projection_dim, norm)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Features [N, 64] to logits [N, S] and unit prototypes [S, D]."""
        return self.classifier(features), normalize(self.prototype_head(self.classifier.weight.T), dim=1)

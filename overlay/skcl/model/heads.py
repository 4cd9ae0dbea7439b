"""Classifiers, and the heads that map features and class weights into the contrastive space."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from skcl.settings import Norm, Settings

ADAPTER_HIDDEN = 128


class CosineClassifier(nn.Module):
    """`scale` times the cosine between features [N, F] and each column of `weight` [F, C]."""

    def __init__(self, feature_dim: int, classes: int, scale: float) -> None:
        super().__init__()
        self.scale, self.weight = scale, nn.Parameter(torch.empty(feature_dim, classes))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.weight.copy_(normalize(2 * torch.rand_like(self.weight) - 1, dim=0))

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * (normalize(features, dim=1) @ normalize(self.weight, dim=0))


def projection_head(inputs: int, settings: Settings, norm: Norm) -> nn.Sequential:
    """[N, inputs] to [N, D], through one layer of normalised units."""
    hidden = settings.projection_hidden
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        expand=nn.Linear(inputs, hidden),
        norm={"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}[norm](hidden),
        relu=nn.ReLU(),
        project=nn.Linear(hidden, settings.projection_dim),
    )
    return nn.Sequential(layers)


class Adapter(nn.Module):
    """Pretrained features [N, F], centred and scaled to a mean length of 1, plus a residual that starts at zero."""

    centre: Tensor
    length: Tensor

    def __init__(self, feature_dim: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(feature_dim))
        self.register_buffer("length", torch.ones(()))
        self.down, self.up = nn.Linear(feature_dim, ADAPTER_HIDDEN), nn.Linear(ADAPTER_HIDDEN, feature_dim)
        for parameter in self.up.parameters():
            nn.init.zeros_(parameter)

    def standardise(self, features: Tensor) -> None:
        self.centre.copy_(features.mean(dim=0))
        self.length.copy_((features - self.centre).norm(dim=1).mean().clamp(min=1e-12))

    def forward(self, features: Tensor) -> Tensor:
        features = (features - self.centre) / self.length
        return features + self.up(self.down(features).relu())


class CoarseHead(nn.Module):
    """A cosine classifier over the superclasses, with its own prototype head.

    Its weights come from a forked generator, so variants with and without it share every other draw.
    """

    def __init__(self, feature_dim: int, superclasses: int, settings: Settings, norm: Norm, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            # Offset, or these weights would repeat the first draws of the run's own generator.
            torch.default_generator.manual_seed(seed + 0x5EED_C0A2)
            self.classifier = CosineClassifier(feature_dim, superclasses, settings.cosine_scale)
            self.prototype_head = projection_head(feature_dim, settings, norm)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Features [N, F] to logits [N, S] and unit prototypes [S, D]."""
        return self.classifier(features), normalize(self.prototype_head(self.classifier.weight.T), dim=1)

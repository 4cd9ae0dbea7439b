"""The network: a backbone, a classifier, and the contrastive heads that a method asks for."""

from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from skcl.model.backbones.record import BackboneRecord
from skcl.model.heads import Adapter, CosineClassifier, projection_head
from skcl.model.pixels import Normalisation, encode
from skcl.settings import Settings

Head = Literal["projection", "prototypes"]


class Outputs(NamedTuple):
    """What the network makes of B images, in V views. What needs a head that it lacks is empty."""

    logits: Tensor  # [B, C], of the first view
    features: Tensor  # [B, F], of the first view
    view_features: Tensor  # [V, B, F]
    projections: Tensor  # [V, B, D], not normalised
    raw_prototypes: Tensor  # [C, D], not normalised

    @property
    def embeddings(self) -> Tensor:
        """[B, V - 1, D], of unit length: the projections of the views after the first."""
        return normalize(self.projections[1:], dim=2).transpose(0, 1)

    @property
    def prototypes(self) -> Tensor:
        """[C, D], of unit length."""
        return normalize(self.raw_prototypes, dim=1)


class Network(nn.Module):
    """Its weights depend on `seed` alone, and not on which `heads` it has.

    `new_encoder` gives the backbone, or None where the inputs are already its features.
    """

    # A method may put any module in its place.
    classifier: Any

    def __init__(
        self,
        new_encoder: Callable[[], nn.Module | None],
        backbone: BackboneRecord,
        classes: int,
        settings: Settings,
        heads: Collection[Head],
        seed: int,
    ) -> None:
        super().__init__()
        width, self.classes, self.is_linear = backbone.feature_dim, classes, settings.classifier == "linear"
        self.is_pretrained = settings.backbone_weights != "random"
        self.normalisation = Normalisation(backbone, settings.input_size)
        # The order of these parts decides their random draws, and how an old checkpoint's optimiser is read.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = new_encoder()
            self.adapter = Adapter(width) if self.is_pretrained else None
            # Drawn even where it is left out, or the classifier's draws would move.
            projection = projection_head(width, settings, "batch")
            self.projection_head = projection if "projection" in heads else None
            self.classifier = (
                nn.Linear(width, classes) if self.is_linear else CosineClassifier(width, classes, settings.cosine_scale)
            )
            prototypes = projection_head(classes if self.is_linear else width, settings, settings.prototype_norm)
            self.prototype_head = prototypes if "prototypes" in heads else None
        if self.encoder is not None:
            self.encoder.to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> Self:
        """A pretrained backbone keeps its batch statistics.

        The heads start from features made with those. A batch's own would shift the features, and training diverges.
        """
        super().train(mode)
        if self.is_pretrained and self.encoder is not None:
            for layer in self.encoder.modules():
                if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                    layer.eval()
        return self

    def encode(self, inputs: Tensor, bf16: bool = False) -> Tensor:
        """Images [N, 3, S, S] from 0 to 255, or cached features, to the backbone's features [N, F]."""
        return inputs if self.encoder is None else encode(self.encoder, self.normalisation(inputs), bf16)

    def forward(self, features: Tensor, views: int = 1, project: bool = True) -> Outputs:
        """The backbone's `features` [V·B, F] hold view after view, so that all share their batch statistics."""
        if self.adapter is not None:
            features = self.adapter(features)
        projections = features[:, :0] if self.projection_head is None or not project else self.projection_head(features)
        view_features = features.unflatten(0, (views, -1))
        first = view_features[0]
        by_view = projections.unflatten(0, view_features.shape[:2])
        return Outputs(self.classifier(first), first, view_features, by_view, self._prototypes(features))

    @torch.no_grad()
    def start_from(self, features: Tensor, labels: Tensor) -> None:
        """Standardise pretrained `features` [N, F], and start the classifier at their class means, as LIFT does.

        A part that a method has replaced with one of another kind is left as it is.
        """
        if isinstance(self.adapter, Adapter):
            self.adapter.standardise(features)
        if type(self.classifier) in (nn.Linear, CosineClassifier):
            adapted = features if self.adapter is None else self.adapter(features)
            directions = normalize(class_sums(adapted, labels, self.classes), dim=1)
            self.classifier.weight.copy_(directions if isinstance(self.classifier, nn.Linear) else directions.T)

    def _prototypes(self, features: Tensor) -> Tensor:
        if self.prototype_head is None:
            return features.new_empty(self.classes, 0)
        rows = self.prototype_head(self.classifier.weight.T)
        if self.is_linear:
            # A linear layer's transposed weight has a row for each feature, not for each class. Upstream on several
            # GPUs stacks a copy from each and takes the first C, so classes 64 apart share a prototype.
            rows = rows.repeat(-(-self.classes // len(rows)), 1)[: self.classes]
        return rows


def class_sums(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """[C, F], of `features` [N, F]. They are added on the CPU, since a GPU would add them in no fixed order."""
    sums = torch.zeros(classes, features.shape[1], dtype=features.dtype)
    return sums.index_add_(0, labels.cpu(), features.cpu()).to(features.device)

"""The whole model: encoder, classifier and heads."""

from typing import Literal

import torch
from torch import Tensor, nn

from skcl.model.heads import FEATURES, CoarseHead, CosineClassifier, Norm, projection_head
from skcl.model.resnet import ResNet32

# CIFAR-10's channel statistics, which upstream uses for every 32×32 data set.
MEAN = (0.4914, 0.4822, 0.4465)
DEVIATION = (0.2023, 0.1994, 0.2010)
# Pixels a forward pass in `predict`: few enough for a CPU's cache, and enough to fill a GPU.
_PIXELS_AT_ONCE = {"cpu": 64 * 32 * 32, "cuda": 2048 * 32 * 32}


class Network(nn.Module):
    """Its weights depend on `seed` alone, and not on which of the optional parts it has."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        classes: int,
        seed: int,
        classifier: Literal["cosine", "linear"] = "cosine",
        projection_dim: int = 128,
        prototype_norm: Norm = "batch",
        coarse_head: CoarseHead | None = None,
    ) -> None:
        super().__init__()
        self.classes, self.is_linear = classes, classifier == "linear"
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = ResNet32()
            self.projection_head = projection_head(FEATURES, projection_dim, "batch")
            self.classifier = nn.Linear(FEATURES, classes) if self.is_linear else CosineClassifier(classes)
            self.prototype_head = projection_head(
                classes if self.is_linear else FEATURES, projection_dim, prototype_norm
            )
        self.coarse_head = coarse_head
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(DEVIATION).view(3, 1, 1), persistent=False)
        self.encoder.to(memory_format=torch.channels_last)

    def encode(self, images: Tensor, bf16: bool = False) -> Tensor:
        """uint8 [N, 3, S, S] to features [N, 64]. Only the encoder ever runs in bf16."""
        inputs = (images.to(self.mean.dtype) / 255 - self.mean) / self.deviation
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        if not bf16:
            return self.encoder(inputs)
        with torch.autocast(images.device.type, torch.bfloat16):
            return self.encoder(inputs).float()

    def prototypes(self) -> Tensor:
        """[C, D], not normalised."""
        rows = self.prototype_head(self.classifier.weight.T)
        if self.is_linear:
            # A linear layer's transposed weight has 64 rows, not one a class. Upstream on several GPUs stacks a
            # copy from each and takes the first C, so classes 64 apart share a prototype.
            rows = rows.repeat(-(-self.classes // FEATURES), 1)[: self.classes]
        return rows

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        """uint8 [N, S, S, 3], as data sets hold them, to logits [N, C]. Leaves the network in evaluation mode."""
        self.eval()
        device = self.mean.device
        at_once = max(1, _PIXELS_AT_ONCE.get(device.type, _PIXELS_AT_ONCE["cpu"]) // images.shape[1] ** 2)
        parts = (part.to(device).permute(0, 3, 1, 2) for part in images.split(at_once))
        return torch.cat([self.classifier(self.encode(part)) for part in parts])

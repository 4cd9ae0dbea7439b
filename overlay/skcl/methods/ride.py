"""RIDE (Wang et al., "Long-tailed Recognition by Routing Diverse Distribution-Aware Experts", ICLR 2021).

It has no router: every expert scores every image.
"""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import kl_div

from skcl import options
from skcl.errors import UserError
from skcl.methods.base import Batch, Task
from skcl.methods.ldam_drw import LdamDrw
from skcl.model.backbones.resnet32 import Block, ResNet32
from skcl.model.heads import CosineClassifier
from skcl.model.network import Network, Outputs

# Of each expert's two stages: three quarters of ResNet-32's.
WIDTHS = (24, 48)
_ONLY_RESNET32 = "ride branches ResNet-32 from random weights. Leave out --backbone, and use --recipe classic."


class Experts(nn.Module):
    """ResNet-32's first stage, and then each expert's own two. Images to features [N, E·48], expert after expert."""

    def __init__(self, resnet: ResNet32, count: int) -> None:
        super().__init__()
        depth = len(resnet.blocks) // 3
        self.stem, self.shared = resnet.stem, resnet.blocks[:depth]
        widths = [resnet.stem.conv.out_channels, *(width for width in WIDTHS for _ in range(depth))]
        self.experts = nn.ModuleList(nn.Sequential(*map(Block, widths, widths[1:])) for _ in range(count))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.shared(self.stem(images).relu_())
        return torch.cat([expert(maps).movedim(1, -1).mean(dim=(1, 2)) for expert in self.experts], dim=1)


class Vote(nn.ModuleList):
    """A classifier for each expert. It gives the mean of their logits."""

    def each(self, features: Tensor) -> Tensor:
        """[N, E·48] to [E, N, C]."""
        return torch.stack([own(part) for own, part in zip(self, features.chunk(len(self), dim=1), strict=True)])

    def forward(self, features: Tensor) -> Tensor:
        return self.each(features).mean(dim=0)


class Ride(LdamDrw):
    """Σ over experts of LDAM-DRW's loss, less λ·T̄²·KL(the experts' mean ‖ the expert), at temperatures T.

    T is 1 until the classes are reweighted. From then on it is lower for rare classes, in proportion to
    1 - α + α·C·prior, so that the experts differ most on those.
    """

    class Options(options.Options):
        experts: int = Field(3, ge=2, description="Each has its own last two stages, at three quarters of their width")
        diversity: float = Field(0.45, ge=0, description="λ, of the term that drives the experts apart")
        rare_cooling: float = Field(0.05, ge=0, lt=1, description="α, of the temperatures")

    temperatures: Tensor  # [C]

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("temperatures", torch.ones_like(self.class_counts), persistent=False)

    @classmethod
    def check(cls, task: Task) -> None:
        super().check(task)
        if task.settings.backbone_weights != "random":
            raise UserError(_ONLY_RESNET32)

    def build_network(self, network: Network) -> None:
        if not isinstance(network.encoder, ResNet32):
            raise UserError(_ONLY_RESNET32)
        count, scale = self.options.experts, self.settings.cosine_scale
        network.encoder = Experts(network.encoder, count)
        self.vote = network.classifier = Vote(
            CosineClassifier(WIDTHS[-1], network.classes, scale) for _ in range(count)
        )

    def begin_epoch(self, epoch: int, network: Network) -> None:
        super().begin_epoch(epoch, network)
        if epoch >= round(self.options.reweighting_share * self.task.epochs):
            counts, cooling = self.class_counts, self.options.rare_cooling
            warmth = 1 - cooling + cooling * counts / counts.mean()
            self.temperatures.copy_(warmth / warmth.max())

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        each = self.vote.each(outputs.features)
        own = torch.stack([LdamDrw.loss(self, outputs._replace(logits=logits), batch) for logits in each]).sum()
        together = (outputs.logits.detach() / self.temperatures).log_softmax(dim=1).expand_as(each)
        apart = kl_div((each / self.temperatures).log_softmax(dim=2), together, reduction="sum", log_target=True)
        return own - self.options.diversity * self.temperatures.mean() ** 2 * apart / len(batch.labels)

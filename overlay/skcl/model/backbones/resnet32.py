"""ResNet-32 for small images (He et al., CVPR 2016, section 4.2), with parameter-free shortcuts."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import pad

from skcl.errors import UserError
from skcl.model.backbones.families import Found
from skcl.model.backbones.record import BackboneRecord
from skcl.model.batch_norm import BatchNorm

WIDTHS = (16, 32, 64)
BLOCKS_PER_STAGE = 5
# The backbone of a run that names none. CIFAR-10's channel statistics are upstream's for every 32×32 data set.
RESNET32 = BackboneRecord(
    "resnet32", "resnet32", "resnet32", {}, "", WIDTHS[-1], 32, [0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010]
)


class ConvNorm(nn.Module):
    """A 3×3 convolution with He's initialisation, then batch normalisation."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.norm = BatchNorm(outputs)
        nn.init.kaiming_normal_(self.conv.weight)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm(self.conv(maps))


class Block(nn.Module):
    """A residual block. One that widens also halves the resolution, and pads its shortcut with zeros."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.padding = (outputs - inputs) // 2
        self.first = ConvNorm(inputs, outputs, 2 if self.padding else 1)
        self.second = ConvNorm(outputs, outputs)

    def forward(self, maps: Tensor) -> Tensor:
        # In place, which saves an uncompiled step both time and memory.
        residual = self.second(self.first(maps).relu_())
        if self.padding:
            # Sliced as [N, H, W, C], so that its gradient is channels-last too. Mixed layouts are slow to combine.
            maps = pad(maps.movedim(1, -1)[:, ::2, ::2], (self.padding, self.padding)).movedim(-1, 1)
        return residual.add_(maps).relu_()


class ResNet32(nn.Module):
    """Images [N, 3, S, S] to features [N, 64]."""

    def __init__(self) -> None:
        super().__init__()
        widths = [width for width in WIDTHS for _ in range(BLOCKS_PER_STAGE)]
        self.stem = ConvNorm(3, widths[0])
        self.blocks = nn.Sequential(*map(Block, [widths[0], *widths], widths))

    def forward(self, images: Tensor) -> Tensor:
        return self.blocks(self.stem(images).relu_()).movedim(1, -1).mean(dim=(1, 2))


def recognises(source: str) -> bool:
    return source == RESNET32.name


def find(source: str, pretrained: bool, input_size: int | None) -> Found:
    if pretrained:
        raise UserError("resnet32 has no pretrained weights. Give --backbone the folder of a run that trained one.")
    return Found(ResNet32(), {}, input_size or RESNET32.input_size, RESNET32.mean, RESNET32.deviation)


def build(architecture: dict[str, Any]) -> nn.Module:
    return ResNet32()


def behaviour(architecture: dict[str, Any]) -> Any:
    return RESNET32.name

"""From stored pixels to a backbone's features."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from skcl.data.framing import Framing
from skcl.model.backbones.record import BackboneRecord
from skcl.model.cpu_kernels import fastest_attention, fastest_linears

# Pixels a forward pass without gradients: few enough for a CPU's cache, and enough to fill a GPU.
_PIXELS_AT_ONCE = {"cpu": 64 * 32 * 32, "cuda": 2048 * 32 * 32}
_FEWEST_AT_ONCE = 16


class Normalisation(nn.Module):
    """Images [N, 3, S, S] from 0 to 255, as the backbone takes them. An `input_size` of 0 keeps their size."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: BackboneRecord, input_size: int) -> None:
        super().__init__()
        self.input_size, self.framing, self.is_bgr = input_size, backbone.framing, backbone.channels == "BGR"
        self.register_buffer("mean", torch.tensor(backbone.mean, dtype=torch.get_default_dtype()).view(3, 1, 1), False)
        self.register_buffer("deviation", self.mean.new_tensor(backbone.deviation).view(3, 1, 1), False)

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(self.mean.dtype)
        if self.framing and self.input_size:
            images = _framed(images, self.framing, self.input_size)
        inputs = ((images.flip(1) if self.is_bgr else images) / 255 - self.mean) / self.deviation
        if self.input_size not in (0, inputs.shape[-1]):
            inputs = interpolate(inputs, self.input_size, mode="bicubic", antialias=self.input_size < inputs.shape[-1])
        return inputs.contiguous(memory_format=torch.channels_last)


def _framed(images: Tensor, framing: Framing, side: int) -> Tensor:
    """What `Framing.square` makes of square images, without its rounding to whole levels."""
    if (scaled := framing.scaled_side(side)) != images.shape[-1]:
        # With `antialias`, torch's filters are Pillow's, in enlarging too. It lacks the rarer ones.
        mode = {"nearest": "nearest-exact", "bilinear": "bilinear"}.get(framing.filter, "bicubic")
        images = interpolate(images, scaled, mode=mode, antialias=mode != "nearest-exact").clamp(0, 255)
    start = framing.margin(scaled, side)
    return images if scaled <= side else images[..., start : start + side, start : start + side]


def encode(encoder: nn.Module, inputs: Tensor, bf16: bool) -> Tensor:
    """Normalised images to features [N, F]. Only the backbone ever runs in bf16."""
    if not bf16:
        with fastest_linears(encoder, inputs):
            return encoder(inputs)
    with torch.autocast(inputs.device.type, torch.bfloat16), fastest_attention(encoder, inputs):
        return encoder(inputs).float()


def images_at_once(side: int, device: torch.device) -> int:
    return max(_FEWEST_AT_ONCE, _PIXELS_AT_ONCE.get(device.type, _PIXELS_AT_ONCE["cpu"]) // side**2)

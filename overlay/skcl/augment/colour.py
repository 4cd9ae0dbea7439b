"""Operations on each pixel's colour. Rounding is that of Pillow up to 13.0, so most results are its own to the bit."""

import torch
from torch import Tensor


def _each(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _luma(pixels: Tensor) -> Tensor:
    """float [N, 3, S, S] to [N, 1, S, S]: ITU-R 601 in 16-bit fixed point, which float32 holds exactly."""
    red, green, blue = pixels.split(1, dim=1)
    return (red * 19595).add_(green, alpha=38470).add_(blue, alpha=7471).add_(32768).div_(65536).floor_()


def _enhance(pixels: Tensor, degenerate: Tensor, factor: Tensor) -> Tensor:
    """Factor 0 gives `degenerate`, 1 the image, and more than 1 extrapolates. Overwrites `pixels`."""
    return pixels.sub_(degenerate).mul_(_each(factor.float())).add_(degenerate).clamp_(0, 255).byte()


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    return images.float().mul_(_each(factor.float())).clamp_(0, 255).byte()


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    pixels = images.float()
    return _enhance(pixels, (_luma(pixels).mean(dim=(2, 3), keepdim=True) + 0.5).floor(), factor)


def saturation(images: Tensor, factor: Tensor) -> Tensor:
    pixels = images.float()
    return _enhance(pixels, _luma(pixels), factor)


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    """Away from a 3×3 smoothing that weighs the centre five times, and leaves the border as it is."""
    pixels = images.float()
    rows = pixels[..., :-2, :] + pixels[..., 1:-1, :] + pixels[..., 2:, :]
    around = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    smooth = pixels.clone()
    smooth[..., 1:-1, 1:-1] = around.add_(pixels[..., 1:-1, 1:-1], alpha=4).div_(13).round_()
    return _enhance(pixels, smooth, factor)


def greyscale(images: Tensor, _: Tensor) -> Tensor:
    return _luma(images.float()).byte().expand_as(images)


def hue(images: Tensor, turn: Tensor) -> Tensor:
    """Turn the hue by a share of the circle, by way of 8-bit HSV, as torchvision does with Pillow images."""
    pixels = images.float()
    red, green, blue = pixels.split(1, dim=1)
    value = torch.maximum(torch.maximum(red, green), blue)
    spread = value - torch.minimum(torch.minimum(red, green), blue)
    # The hue in sixths of the circle, times `spread`: whole numbers, so nothing is rounded yet.
    sixths = torch.where(green == value, (blue - red).add_(spread, alpha=2), (red - green).add_(spread, alpha=4))
    sixths = torch.where(red == value, green - blue, sixths)
    hue_byte = sixths.mul_(42.5).div_(spread.clamp(min=1)).floor_()
    hue_byte = hue_byte.add_(hue_byte < 0, alpha=255).add_(_each((turn * 255).trunc().float()))
    hue_byte = hue_byte.sub_((hue_byte / 256).floor_(), alpha=256)
    chroma = spread.mul_(255).div_(value.clamp(min=1)).floor_().mul_(value).div_(255)

    # Back to RGB: each channel falls from `value` by `chroma` times a trapezium in the hue.
    position = hue_byte.mul_(6 / 255)
    falls = (
        (position - 3).abs_().neg_().add_(2),
        (position - 2).abs_().sub_(1),
        (position - 4).abs_().sub_(1),
    )
    return torch.cat(falls, dim=1).clamp_(0, 1).mul_(chroma).neg_().add_(value).add_(0.5).byte()


def invert(images: Tensor, _: Tensor) -> Tensor:
    return 255 - images


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    return torch.where(images < _each(threshold.ceil().short()), images, 255 - images)


def lift_darks(images: Tensor, amount: Tensor) -> Tensor:
    """RandAugment's SolarizeAdd: the values below 128 grow by an `amount` of up to 128."""
    return torch.where(images < 128, images + _each(amount.byte()), images)


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    dropped = _each((8 - bits).byte())
    return (images >> dropped) << dropped


def autocontrast(images: Tensor, _: Tensor) -> Tensor:
    """Stretch each channel to the full range. In float64, because the result is truncated."""
    low, high = (end.double() for end in images.flatten(2).aminmax(dim=2, keepdim=True))
    levels = torch.arange(256, device=images.device)
    scale = torch.full_like(low, 255) / (high - low).clamp(min=1)
    stretched = (levels * scale - low * scale).clamp(0, 255)
    return _look_up(torch.where(high > low, stretched.byte(), levels.byte()), images)


def equalize(images: Tensor, _: Tensor) -> Tensor:
    """Flatten each channel's histogram."""
    values = images.flatten(2).long()
    histogram = torch.zeros(*values.shape[:2], 256, dtype=torch.int32, device=images.device)
    histogram.scatter_add_(2, values, histogram.new_ones(1).expand_as(values))
    below_brightest = values.shape[2] - histogram.gather(2, values.amax(dim=2, keepdim=True))
    step = below_brightest // 255
    darker = histogram.cumsum(dim=2, dtype=torch.int32) - histogram
    equalized = ((darker + step // 2) / step.clamp(min=1)).clamp(max=255)
    return _look_up(torch.where(step > 0, equalized.byte(), torch.arange(256, device=images.device).byte()), images)


def _look_up(tables: Tensor, images: Tensor) -> Tensor:
    """`tables` is uint8 [N, 3, 256]."""
    return tables.gather(2, images.flatten(2).long()).view_as(images)

"""Operations that move or mix pixels. Positions are Pillow's: pixel i covers [i, i + 1)."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

# What AutoAugment puts where there is no image.
GREY = 128


def _positions(images: Tensor) -> Tensor:
    return torch.arange(images.shape[-1], device=images.device)


def _columns(parameters: Tensor) -> tuple[Tensor, ...]:
    """[N, K] to K of [N, 1, 1]."""
    return parameters[:, :, None, None].unbind(dim=1)


def _take(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The pixels at int `rows` and `columns`, which broadcast to [N, S, S]. The edge repeats."""
    size = images.shape[-1]
    index = rows.clamp(0, size - 1) * size + columns.clamp(0, size - 1)
    return images.flatten(2).gather(2, index.flatten(1)[:, None].expand(-1, 3, -1)).view_as(images)


def _take_or_fill(images: Tensor, rows: Tensor, columns: Tensor, fill: int) -> Tensor:
    size = images.shape[-1]
    outside = ((rows < 0) | (rows >= size)) | ((columns < 0) | (columns >= size))
    return _take(images, rows, columns).masked_fill_(outside[:, None], fill)


def padded_crop(images: Tensor, placement: Tensor) -> Tensor:
    """Crop from a black border, then mirror. `placement` is int [N, 3]: down, right, and whether to mirror."""
    down, right, mirrored = _columns(placement)
    at = _positions(images)
    return _take_or_fill(images, at[:, None] + down, torch.where(mirrored > 0, at.flip(0), at) + right, 0)


def translate_x(images: Tensor, share: Tensor) -> Tensor:
    """By a share of the side, to the nearest pixel."""
    at = _positions(images)
    return _take_or_fill(images, at[:, None], at + (share[:, None, None] * len(at) + 0.5).floor().long(), GREY)


def translate_y(images: Tensor, share: Tensor) -> Tensor:
    at = _positions(images)
    return _take_or_fill(images, at[:, None] + (share[:, None, None] * len(at) + 0.5).floor().long(), at, GREY)


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    """Anticlockwise about the centre, to the nearest pixel."""
    centre = images.shape[-1] / 2
    x = _positions(images) + 0.5 - centre
    y = x[:, None]
    angle = degrees.float().deg2rad()[:, None, None]
    rows, columns = x * angle.sin() + y * angle.cos(), x * angle.cos() - y * angle.sin()
    return _take_or_fill(images, (rows + centre).floor().long(), (columns + centre).floor().long(), GREY)


def shear_y(images: Tensor, slope: Tensor) -> Tensor:
    """About the left edge, with Pillow's bicubic."""
    at = _positions(images)
    offset = slope[:, None, None] * (at + 0.5)
    rows = at[:, None] + offset.floor().long()
    t = (offset - offset.floor()).float()[:, None]
    a, b, c, d = (_take(images, rows + step, at).float() for step in (-1, 0, 1, 2))
    sheared = b + t * (c - a + t * (2 * (a - b) + c - d + t * (b - a - c + d)))
    source = at[:, None] + 0.5 + offset
    return sheared.clamp_(0, 255).byte().masked_fill_(((source < 0) | (source >= len(at)))[:, None], GREY)


def shear_x(images: Tensor, slope: Tensor) -> Tensor:
    """About the top edge."""
    return shear_y(images.mT.contiguous(), slope).mT.contiguous()


def resized_crop(images: Tensor, box: Tensor) -> Tensor:
    """Enlarge a box to the full size bilinearly, then mirror. `box` is int [N, 5]: top, left, height, width, mirror."""
    top, left, height, width, mirrored = _columns(box.float())
    at = _positions(images).float()

    def weights(targets: Tensor, start: Tensor, length: Tensor) -> Tensor:
        source = ((targets + 0.5) * length / len(at) - 0.5).clamp(min=0).minimum(length - 1) + start
        return (source - at).abs_().neg_().add_(1).clamp_(min=0)

    across = weights(torch.where(mirrored > 0, at.flip(0)[:, None], at[:, None]), left, width)
    return _down(_across(images.float(), across), weights(at[:, None], top, height)).byte()


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Pillow's approximation of a Gaussian: three passes each way of a box with fractional ends."""
    variance = sigma.float()[:, None, None] ** 2 / 3
    whole = (((12 * variance + 1).sqrt() - 1) / 2).floor()
    part = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) / (6 * (variance - (whole + 1) ** 2))
    half_width = whole + part + 0.5
    # The share of each pixel's box below each boundary between pixels; the first and last take all beyond them.
    at = _positions(images).float()
    below = ((at[:-1] + 0.5 - at[:, None]) / (2 * half_width) + 0.5).clamp_(0, 1)
    edge = below.new_zeros(*below.shape[:2], 1)
    box = below.diff(dim=2, prepend=edge, append=edge + 1)
    pixels = images.float()
    for one_pass in (_across, _down):
        for _ in range(3):
            pixels = one_pass(pixels, box)
    return pixels.byte()


def _across(pixels: Tensor, weights: Tensor) -> Tensor:
    """Each output column is a mix of input columns, by `weights` [N, S, S]. Rounded, as Pillow rounds every pass."""
    return (pixels.flatten(1, 2) @ weights.mT).add_(0.5).floor_().view_as(pixels)


def _down(pixels: Tensor, weights: Tensor) -> Tensor:
    return (weights[:, None] @ pixels).add_(0.5).floor_()


def box_mask(images: Tensor, box: Tensor) -> Tensor:
    """bool [N, 1, S, S], inside `box` int [N, 4]: top, left, bottom, right."""
    top, left, bottom, right = _columns(box)
    at = _positions(images)
    return (((at[:, None] >= top) & (at[:, None] < bottom)) & ((at >= left) & (at < right)))[:, None]


def cutout(images: Tensor, box: Tensor) -> Tensor:
    return images.masked_fill(box_mask(images, box), 0)


def affine(images: Tensor, transform: Tensor) -> Tensor:
    """Bilinear, on black. `transform` is [N, 4]: degrees, scale, and shifts right and down as shares of the side."""
    degrees, scale, right, down = transform.float().unbind(dim=1)
    cos, sin = degrees.deg2rad().cos() / scale, degrees.deg2rad().sin() / scale
    matrix = torch.stack([cos, -sin, -2 * right, sin, cos, -2 * down], dim=1).view(-1, 2, 3)
    grid = affine_grid(matrix, list(images.shape), align_corners=False)
    return grid_sample(images.float(), grid, align_corners=False).round_().byte()

"""Each operation against Pillow. The tolerances are the ones in docs/native.md."""

import runpy

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torchvision.transforms import functional

from skcl.augment import colour, geometry
from skcl.augment.autoaugment import OPERATIONS, magnitude, policy
from tests.support import PILLOW_ROUNDS, UPSTREAM
from tests.support.photos import photos

GREY = (128, 128, 128)


def between(low, high):
    return lambda generator, count, size: generator.uniform(low, high, count)


def placements(generator, count, size):
    return generator.integers([-4, -4, 0], [5, 5, 2], (count, 3))


def crops(generator, count, size):
    sides = generator.integers(size // 3, size + 1, (count, 2))
    return np.column_stack([generator.integers(size - sides + 1), sides, generator.integers(2, size=count)])


def mirrored(image, flag):
    return ImageOps.mirror(image) if flag else image


def padded_crop(image, placement):
    down, right, flip = placement
    return mirrored(functional.crop(functional.pad(image, 4), 4 + down, 4 + right, *image.size), flip)


def moved(image, matrix, resample=Image.Resampling.NEAREST):
    return image.transform(image.size, Image.Transform.AFFINE, matrix, resample, fillcolor=GREY)


def enhanced(kind):
    return lambda image, factor: kind(image).enhance(factor)


FACTOR, UNUSED = between(0.1, 1.9), between(0, 0)
# operation: (its parameters, Pillow's version, the most grey levels that a value may be off)
CASES = {
    colour.invert: (UNUSED, lambda image, _: ImageOps.invert(image), 0),
    colour.solarize: (between(0, 256), ImageOps.solarize, 0),
    colour.posterize: (lambda generator, count, size: generator.integers(3, 9, count), ImageOps.posterize, 0),
    colour.lift_darks: (
        lambda generator, count, size: generator.integers(111, size=count),
        lambda image, amount: image.point(lambda value: value + amount * (value < 128)),
        0,
    ),
    colour.autocontrast: (UNUSED, lambda image, _: ImageOps.autocontrast(image), 0),
    colour.equalize: (UNUSED, lambda image, _: ImageOps.equalize(image), 0),
    colour.greyscale: (UNUSED, lambda image, _: image.convert("L").convert("RGB"), 0),
    colour.brightness: (FACTOR, enhanced(ImageEnhance.Brightness), 1),
    colour.contrast: (FACTOR, enhanced(ImageEnhance.Contrast), 1),
    colour.saturation: (FACTOR, enhanced(ImageEnhance.Color), 1),
    colour.sharpness: (FACTOR, enhanced(ImageEnhance.Sharpness), 1),
    colour.hue: (between(-0.1, 0.1), functional.adjust_hue, 7),
    geometry.padded_crop: (placements, padded_crop, 0),
    geometry.translate_x: (between(-0.45, 0.45), lambda image, v: moved(image, (1, 0, v * image.width, 0, 1, 0)), 0),
    geometry.translate_y: (between(-0.45, 0.45), lambda image, v: moved(image, (1, 0, 0, 0, 1, v * image.height)), 0),
    geometry.shear_y: (
        between(-0.3, 0.3),
        lambda image, v: moved(image, (1, 0, 0, v, 1, 0), Image.Resampling.BICUBIC),
        1,
    ),
    geometry.shear_x: (
        between(-0.3, 0.3),
        lambda image, v: moved(image, (1, v, 0, 0, 1, 0), Image.Resampling.BICUBIC),
        1,
    ),
    geometry.resized_crop: (
        crops,
        lambda image, box: mirrored(functional.resized_crop(image, *box[:4], image.size), box[4]),
        2,
    ),
    geometry.blur: (between(0.1, 2), lambda image, sigma: image.filter(ImageFilter.GaussianBlur(sigma)), 2),
}
TRUNCATED = (colour.autocontrast, colour.brightness, colour.contrast, colour.saturation, colour.sharpness)


def errors(operation, images, parameters, reference):
    """In grey levels, beyond the one by which a rounded value may lie above a truncated one."""
    batch = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous()
    ours = operation(batch, torch.from_numpy(parameters)).permute(0, 2, 3, 1).numpy()
    assert np.array_equal(batch.permute(0, 2, 3, 1), images), "the input was overwritten"
    assert ours.dtype == np.uint8
    theirs = [
        reference(Image.fromarray(image), value) for image, value in zip(images, parameters.tolist(), strict=True)
    ]
    shortfall = np.stack(theirs).astype(int) - ours
    if PILLOW_ROUNDS and operation in TRUNCATED:
        shortfall -= shortfall > 0
    return np.abs(shortfall)


@pytest.mark.parametrize("size", [32, 45])
@pytest.mark.parametrize("operation", CASES, ids=lambda operation: operation.__name__)
def test_it_matches_pillow(operation, size):
    draw, reference, tolerance = CASES[operation]
    images = photos(size=size)
    error = errors(operation, images, draw(np.random.default_rng(1), len(images), size), reference)
    assert error.max() <= tolerance
    assert error.mean() < 0.05


@pytest.mark.parametrize(
    ("operation", "factor", "expected"),
    [
        (colour.brightness, 0.75, [0, 9, 18]),  # 0, 9.75, 18.75
        (colour.contrast, 0.25, [9, 13, 16]),  # 9.75, 13, 16, about the mean of 13
        (colour.autocontrast, 0, [0, 132, 254]),  # 0, 132.6, and 25 × (255 / 25), which is just short in float64
    ],
)
def test_colours_are_truncated_whichever_pillow_is_installed(operation, factor, expected):
    image = torch.tensor([0, 13, 25], dtype=torch.uint8).expand(1, 3, 3, 3)
    assert operation(image, torch.tensor([factor]))[0, 0, 0].tolist() == expected


def test_rotation_matches_pillow_but_for_pixels_on_a_boundary():
    images = photos()
    degrees = np.random.default_rng(1).uniform(0, 30, len(images))
    error = errors(geometry.rotate, images, degrees, lambda image, angle: image.rotate(angle, fillcolor=GREY))
    assert (error > 0).mean() < 0.001


def test_cutout_and_the_mild_view_by_hand():
    image = torch.arange(1, 17, dtype=torch.uint8).view(1, 1, 4, 4).expand(1, 3, 4, 4)
    holed = geometry.cutout(image, torch.tensor([[0, 1, 2, 4]]))
    assert holed[0, 1].tolist() == [[1, 0, 0, 0], [5, 0, 0, 0], [9, 10, 11, 12], [13, 14, 15, 16]]
    assert geometry.affine(image, torch.tensor([[0, 1, 0.25, 0]]))[0, 0, 0].tolist() == [0, 1, 2, 3]
    assert torch.equal(geometry.affine(image, torch.tensor([[90.0, 1, 0, 0]])), image.rot90(1, (2, 3)))


@pytest.mark.upstream
@pytest.mark.parametrize("sign", [-1, 1])
def test_every_entry_of_the_policy_acts_as_upstreams(sign, monkeypatch):
    monkeypatch.setattr("random.choice", lambda signs: sign)
    monkeypatch.setattr(np, "int", int, raising=False)
    theirs = runpy.run_path(str(UPSTREAM / "utils.py"))["CIFAR10Policy"]().policies
    images = photos(12)
    for ours, sub_policy in zip(policy(), theirs, strict=True):
        for stage, (name, probability, level) in enumerate(ours, start=1):
            chance, act, amount = (getattr(sub_policy, f"{part}{stage}") for part in ("p", "operation", "magnitude"))
            parameters = np.full(len(images), float(magnitude(name, level, sign)))
            error = errors(
                OPERATIONS[name].operation, images, parameters, lambda image, _, f=act, m=amount: f(image, m)
            )
            assert probability == chance
            assert error.max() <= (name in ("ShearY", "Color", "Contrast", "Sharpness", "Brightness")), name

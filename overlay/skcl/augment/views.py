"""Drawing the recipes' views. Each function gives a program for `count` images of side `size`."""

import numpy as np

from skcl.augment import colour, geometry
from skcl.augment.autoaugment import draw_autoaugment
from skcl.augment.program import Step
from skcl.settings import Settings

# Lengths are given for images of this side, and scale with it.
REFERENCE_SIZE = 32
PADDING = 4
_CROP_ATTEMPTS = 10


def draw_view(view: str, settings: Settings, generator: np.random.Generator, count: int, size: int) -> list[Step]:
    """A method's `classifier`, `contrastive` or `plain` view, as the recipe's settings make it."""
    if view == "plain":
        return []
    if settings.views == "mild":
        return mild_view(generator, count)
    if view == "contrastive":
        return contrastive_view(generator, count, size)
    return classifier_view(generator, count, size, settings.cutout, settings.views)


def classifier_view(
    generator: np.random.Generator, count: int, size: int, cutout: int, kind: str = "cifar"
) -> list[Step]:
    """A crop and a flip, with AutoAugment if the `kind` is `cifar`; then a black hole of side `cutout`, unless 0."""
    program = [(_resized_crop if kind == "photo" else _padded_crop)(generator, count, size)]
    if kind == "cifar":
        program += draw_autoaugment(generator, count)
    if cutout:
        program.append(
            Step(geometry.cutout, draw_boxes(generator, np.full(count, cutout * size // REFERENCE_SIZE), size))
        )
    return program


def contrastive_view(generator: np.random.Generator, count: int, size: int) -> list[Step]:
    """A resized crop and a flip; colour jitter with probability 0.8, greyscale with 0.2 and a blur with 0.5."""
    program = [_resized_crop(generator, count, size)]

    jittered = generator.random(count) < 0.8
    operations = (colour.brightness, colour.contrast, colour.saturation, colour.hue)
    amounts = [*generator.uniform(0.6, 1.4, (3, count)), generator.uniform(-0.1, 0.1, count)]
    order = generator.permuted(np.tile(np.arange(4), (count, 1)), axis=1)
    for turn in order.T:
        program += [Step(operations[which], amounts[which], jittered & (turn == which)) for which in range(4)]

    program.append(Step(colour.greyscale, np.zeros(count), generator.random(count) < 0.2))
    program.append(Step(geometry.blur, generator.uniform(0.1, 2, count), generator.random(count) < 0.5))
    return program


def mild_view(generator: np.random.Generator, count: int) -> list[Step]:
    """A slight turn, zoom and shift, with no flip: for images such as digits, which CIFAR's views destroy."""
    return [Step(geometry.affine, generator.uniform([-10, 0.9, -0.06, -0.06], [10, 1.1, 0.06, 0.06], (count, 4)))]


def draw_boxes(generator: np.random.Generator, sides: np.ndarray, size: int) -> np.ndarray:
    """int [N, 4]: top, left, bottom and right of squares around uniform centres, clipped to the image."""
    centres = generator.integers(size, size=(len(sides), 2))
    half = (sides // 2)[:, None]
    return np.hstack([centres - half, centres + half]).clip(0, size)


def _padded_crop(generator: np.random.Generator, count: int, size: int) -> Step:
    reach = round(PADDING * size / REFERENCE_SIZE)
    shifts = generator.integers(-reach, reach + 1, (count, 2))
    return Step(geometry.padded_crop, np.column_stack([shifts, generator.integers(2, size=count)]))


def _resized_crop(generator: np.random.Generator, count: int, size: int) -> Step:
    crops = _draw_crops(generator, count, size)
    return Step(geometry.resized_crop, np.column_stack([crops, generator.integers(2, size=count)]))


def _draw_crops(generator: np.random.Generator, count: int, size: int) -> np.ndarray:
    """int [N, 4]: top, left, height and width. The first attempt that fits, or else the whole image."""
    area = size**2 * generator.uniform(0.2, 1, (count, _CROP_ATTEMPTS))
    aspect = np.exp(generator.uniform(np.log(3 / 4), np.log(4 / 3), (count, _CROP_ATTEMPTS)))
    attempts = np.sqrt(np.stack([area / aspect, area * aspect], axis=2)).round().astype(np.int64)
    attempts = np.concatenate([attempts, np.full((count, 1, 2), size)], axis=1)
    sides = attempts[np.arange(count), (attempts <= size).all(axis=2).argmax(axis=1)]
    return np.hstack([generator.integers(size - sides + 1), sides])

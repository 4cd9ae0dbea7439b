"""Drawing the recipes' views. Each function gives a program for `count` images of side `size`."""

import numpy as np

from skcl.augment import colour, geometry
from skcl.augment.autoaugment import draw_autoaugment
from skcl.augment.crops import crop_sides, draw_attempts
from skcl.augment.program import Operation, Step
from skcl.augment.randaugment import draw_randaugment
from skcl.settings import Settings

# Lengths are given for images of this side, and scale with it.
REFERENCE_SIZE = 32
PADDING = 4


def draw_view(view: str, settings: Settings, generator: np.random.Generator, count: int, size: int) -> list[Step]:
    """A method's `classifier`, `contrastive` or `plain` view, as the recipe's settings make it."""
    if view == "plain":
        return []
    if settings.views == "mild":
        return mild_view(generator, count)
    if view == "contrastive":
        return contrastive_view(generator, count, size, settings)
    return classifier_view(generator, count, size, settings)


def classifier_view(generator: np.random.Generator, count: int, size: int, settings: Settings) -> list[Step]:
    """A crop and a flip, then what else `settings.views` has, and last the black hole of Cutout."""
    if settings.views in ("photo", "imagenet"):
        program = [_resized_crop(generator, count, size, settings.smallest_crop)]
    else:
        program = [_padded_crop(generator, count, size)]
    if settings.views == "cifar":
        program += draw_autoaugment(generator, count)
    if settings.views == "imagenet":
        program += _colour_jitter(generator, np.ones(count, bool), turns_hue=False) + draw_randaugment(generator, count)
    if settings.cutout:
        sides = np.full(count, settings.cutout * size // REFERENCE_SIZE)
        program.append(Step(geometry.cutout, draw_boxes(generator, sides, size)))
    return program


def contrastive_view(generator: np.random.Generator, count: int, size: int, settings: Settings) -> list[Step]:
    """A resized crop and a flip; colour jitter with probability 0.8, greyscale with 0.2, and perhaps a blur."""
    program = [_resized_crop(generator, count, size, settings.smallest_crop)]
    program += _colour_jitter(generator, generator.random(count) < 0.8, turns_hue=True)
    program.append(Step(colour.greyscale, np.zeros(count), generator.random(count) < 0.2))
    sigmas = generator.uniform(0.1, 2, count)
    program.append(Step(geometry.blur, sigmas, generator.random(count) < settings.blur_probability))
    return program


def mild_view(generator: np.random.Generator, count: int) -> list[Step]:
    """A slight turn, zoom and shift, with no flip: for images such as digits, which CIFAR's views destroy."""
    return [Step(geometry.affine, generator.uniform([-10, 0.9, -0.06, -0.06], [10, 1.1, 0.06, 0.06], (count, 4)))]


def draw_boxes(generator: np.random.Generator, sides: np.ndarray, size: int) -> np.ndarray:
    """int [N, 4]: top, left, bottom and right of squares around uniform centres, clipped to the image."""
    centres = generator.integers(size, size=(len(sides), 2))
    half = (sides // 2)[:, None]
    return np.hstack([centres - half, centres + half]).clip(0, size)


def _colour_jitter(generator: np.random.Generator, jittered: np.ndarray, turns_hue: bool) -> list[Step]:
    """Brightness, contrast and saturation by up to 0.4, and hue by up to 0.1, in each image's own order."""
    count = len(jittered)
    operations: list[Operation] = [colour.brightness, colour.contrast, colour.saturation, *[colour.hue] * turns_hue]
    amounts = [*generator.uniform(0.6, 1.4, (3, count)), generator.uniform(-0.1, 0.1, count)]
    order = generator.permuted(np.tile(np.arange(len(operations)), (count, 1)), axis=1)
    return [
        Step(operation, amounts[which], jittered & (turn == which))
        for turn in order.T
        for which, operation in enumerate(operations)
    ]


def _padded_crop(generator: np.random.Generator, count: int, size: int) -> Step:
    reach = round(PADDING * size / REFERENCE_SIZE)
    shifts = generator.integers(-reach, reach + 1, (count, 2))
    return Step(geometry.padded_crop, np.column_stack([shifts, generator.integers(2, size=count)]))


def _resized_crop(generator: np.random.Generator, count: int, size: int, smallest: float) -> Step:
    sides, _ = crop_sides(*draw_attempts(generator, count, smallest), np.full((count, 2), size))
    corners = generator.integers(size - sides + 1)
    return Step(geometry.resized_crop, np.column_stack([corners, sides, generator.integers(2, size=count)]))

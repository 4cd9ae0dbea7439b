"""AutoAugment's CIFAR-10 policy (Cubuk et al., CVPR 2019), with one sub-policy drawn for each image."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from skcl.augment import colour, geometry
from skcl.augment.program import Operation, Step

LEVELS = 10


@dataclass(frozen=True)
class Magnitudes:
    """From `neutral` at level 0, evenly to `neutral + span` at level 9; or either way from it, if `signed`."""

    operation: Operation
    neutral: float = 0
    span: float = 0
    signed: bool = False


OPERATIONS = {
    "ShearY": Magnitudes(geometry.shear_y, 0, 0.3, signed=True),
    "TranslateX": Magnitudes(geometry.translate_x, 0, 150 / 331, signed=True),
    "TranslateY": Magnitudes(geometry.translate_y, 0, 150 / 331, signed=True),
    # One way only, as in upstream.
    "Rotate": Magnitudes(geometry.rotate, 0, 30),
    "Color": Magnitudes(colour.saturation, 1, 0.9, signed=True),
    "Contrast": Magnitudes(colour.contrast, 1, 0.9, signed=True),
    "Sharpness": Magnitudes(colour.sharpness, 1, 0.9, signed=True),
    "Brightness": Magnitudes(colour.brightness, 1, 0.9, signed=True),
    "Posterize": Magnitudes(colour.posterize, 8, -4),
    "Solarize": Magnitudes(colour.solarize, 256, -256),
    "AutoContrast": Magnitudes(colour.autocontrast),
    "Equalize": Magnitudes(colour.equalize),
    "Invert": Magnitudes(colour.invert),
}


@cache
def policy() -> list[tuple[tuple[str, float, int | None], ...]]:
    """25 sub-policies, each of two (operation, probability, level)."""
    from torchvision.transforms import AutoAugment, AutoAugmentPolicy

    return AutoAugment(AutoAugmentPolicy.CIFAR10).policies


def magnitude(name: str, level: int | None, sign: int) -> float:
    scale = OPERATIONS[name]
    value = scale.neutral + (sign if scale.signed else 1) * (level or 0) * (scale.span / (LEVELS - 1))
    return round(value) if name == "Posterize" else value


def draw_autoaugment(generator: np.random.Generator, count: int) -> list[Step]:
    sub_policy = generator.integers(len(policy()), size=count)
    program = []
    for stage in zip(*policy(), strict=True):
        names, probabilities, _ = zip(*stage, strict=True)
        applied = generator.random(count) < np.array(probabilities)[sub_policy]
        table = np.array([[magnitude(name, level, sign) for sign in (-1, 1)] for name, _, level in stage], np.float64)
        magnitudes = table[sub_policy, generator.integers(2, size=count)]
        for name in dict.fromkeys(names):
            has_it = (np.array(names) == name)[sub_policy]
            program.append(Step(OPERATIONS[name].operation, magnitudes, applied & has_it))
    return program

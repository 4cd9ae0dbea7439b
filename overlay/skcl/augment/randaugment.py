"""RandAugment (Cubuk et al., NeurIPS 2020) as BCL sets it: two operations an image, at the top of their scales."""

from collections.abc import Callable

import numpy as np

from skcl.augment import colour, geometry
from skcl.augment.program import Operation, Step

_TURNS, _PROBABILITY, _LEVEL_DEVIATION = 2, 0.5, 0.05

# From levels [N], between 0 and 1, and signs [N] to an operation's parameters.
_Scale = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _either_way(most: float) -> _Scale:
    return lambda levels, signs: most * levels * signs


def _whole(most: int) -> _Scale:
    return lambda levels, _: np.floor(most * levels)


def _factor(levels: np.ndarray, _: np.ndarray) -> np.ndarray:
    return 0.1 + 1.8 * levels


SCALES: dict[Operation, _Scale] = {
    **dict.fromkeys((colour.autocontrast, colour.equalize, colour.invert), _whole(0)),
    **dict.fromkeys((colour.saturation, colour.contrast, colour.brightness, colour.sharpness), _factor),
    **dict.fromkeys((geometry.shear_x, geometry.shear_y), _either_way(0.3)),
    **dict.fromkeys((geometry.translate_x, geometry.translate_y), _either_way(0.45)),
    geometry.rotate: _either_way(30),
    colour.posterize: _whole(4),
    colour.solarize: _whole(256),
    colour.lift_darks: _whole(110),
}


def draw_randaugment(generator: np.random.Generator, count: int) -> list[Step]:
    """Each turn picks one of the 15 operations for each image, and applies it half of the time."""
    program = []
    for _ in range(_TURNS):
        picked, applied = generator.integers(len(SCALES), size=count), generator.random(count) < _PROBABILITY
        levels, signs = generator.normal(1, _LEVEL_DEVIATION, count).clip(0, 1), generator.choice([-1, 1], count)
        for number, (operation, scale) in enumerate(SCALES.items()):
            program.append(Step(operation, scale(levels, signs), applied & (picked == number)))
    return program

"""The boxes of random resized crops, distributed as torchvision's are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ATTEMPTS = 10
_WIDEST = 4 / 3


def draw_attempts(generator: np.random.Generator, count: int, smallest: float) -> tuple[np.ndarray, np.ndarray]:
    """Two of [N, 10]: shares of an image's area, and widths over heights."""
    areas = generator.uniform(smallest, 1, (count, _ATTEMPTS))
    return areas, np.exp(generator.uniform(np.log(3 / 4), np.log(_WIDEST), (count, _ATTEMPTS)))


def crop_sides(areas: np.ndarray, aspects: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Heights and widths, int [N, 2], in images of those `shapes`, and bool [N]: whether any attempt fitted.

    The first attempt that fits is taken, or else the largest box of an allowed aspect.
    """
    pixels = shapes.prod(axis=1, keepdims=True) * areas
    attempts = np.sqrt(np.stack([pixels / aspects, pixels * aspects], axis=2)).round().astype(np.int64).clip(min=1)
    fits = (attempts <= shapes[:, None]).all(axis=2)
    largest = np.minimum(shapes, (shapes[:, ::-1] * _WIDEST).round().astype(np.int64))
    fitted = fits.any(axis=1)
    return np.where(fitted[:, None], attempts[np.arange(len(fits)), fits.argmax(axis=1)], largest), fitted


@dataclass(frozen=True, eq=False)
class Crops:
    """Crops and flips for N images whose shapes are not known yet. `places` [N, 2] are from 0 to 1."""

    areas: np.ndarray
    aspects: np.ndarray
    places: np.ndarray
    mirrored: np.ndarray

    @classmethod
    def draw(cls, generator: np.random.Generator, count: int, smallest: float) -> Self:
        attempts = draw_attempts(generator, count, smallest)
        return cls(*attempts, generator.random((count, 2)), generator.integers(2, size=count))

    def boxes(self, rows: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """int [M, 5]: top, left, height, width and mirror, for the images number `rows`, of `shapes` [M, 2]."""
        sides, fitted = crop_sides(self.areas[rows], self.aspects[rows], shapes)
        corners = np.where(fitted[:, None], self.places[rows] * (shapes - sides + 1), (shapes - sides) // 2)
        return np.column_stack([corners.astype(np.int64), sides, self.mirrored[rows]])

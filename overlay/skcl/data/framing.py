"""How a picture of any shape becomes a square. A pretrained backbone expects the way that its authors chose."""

import math
from dataclasses import dataclass
from typing import Literal

from PIL import Image

Fit = Literal["shorter", "squash", "longer"]
_MOST_ELONGATED = 32


@dataclass(frozen=True)
class Framing:
    """The picture is scaled so that a square of the wanted side is `crop_share` of it, and its centre is kept.

    `fit` says what is scaled to that length: the shorter side, both sides, or the longer one, with a border of `fill`
    beside the other. `filter` is Pillow's. torchvision rounds half an odd margin, and transformers `rounds_down`.
    """

    fit: Fit = "shorter"
    crop_share: float = 1.0
    filter: str = "bicubic"
    rounds_down: bool = False
    fill: tuple[int, int, int] = (0, 0, 0)

    @property
    def resampling(self) -> Image.Resampling:
        return Image.Resampling[self.filter.upper()]

    def scaled_side(self, side: int) -> int:
        # A share that was worked out from two lengths must give the longer one back.
        return math.floor(side / self.crop_share + 1e-6)

    def margin(self, length: int, side: int) -> int:
        """The pixels that are cut off before the centre."""
        return (length - side) // 2 if self.rounds_down else round((length - side) / 2)

    def square(self, picture: Image.Image, side: int) -> Image.Image:
        """Of an RGB picture."""
        if self.fit == "shorter" and max(picture.size) > (longest := _MOST_ELONGATED * min(picture.size)):
            # Its ends are cut off anyway, and scaled up they could fill the memory.
            picture = self._centre(picture, longest)
        width, height = self._scaled_size(picture.size, self.scaled_side(side))
        part = self._centre(picture.resize((width, height), self.resampling), side)
        if part.size == (side, side):
            return part
        whole = Image.new("RGB", (side, side), self.fill)
        whole.paste(part, ((side - part.width) // 2, (side - part.height) // 2))
        return whole

    def _centre(self, picture: Image.Image, longest: int) -> Image.Image:
        width, height = (min(length, longest) for length in picture.size)
        left, top = self.margin(picture.width, width), self.margin(picture.height, height)
        return picture.crop((left, top, left + width, top + height))

    def _scaled_size(self, size: tuple[int, int], scaled: int) -> list[int]:
        if self.fit == "squash":
            return [scaled, scaled]
        if self.fit == "longer":
            return [max(1, round(length * scaled / max(size))) for length in size]
        return [length * scaled // min(size) for length in size]

"""The images of one split as they were decoded, gathered into arrays."""

import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skcl.data.pictures import Decoding, Examined, digests_of, refuse_dark
from skcl.data.rgb import NO_LEVEL
from skcl.data.sketches import SKETCH_LENGTH
from skcl.data.split import Split

SECONDS_BETWEEN_LINES = 10


@dataclass(frozen=True)
class Decoded:
    """`levels`, int32 [N], has the level of each image's 16-bit values. `Split` describes the others."""

    digests: np.ndarray
    levels: np.ndarray
    identities: np.ndarray
    sketches: np.ndarray
    images: np.ndarray | None = None

    @property
    def has_16_bits(self) -> bool:
        return bool((self.levels != NO_LEVEL).any())

    def as_split(
        self,
        decoding: Decoding,
        labels: np.ndarray,
        names: np.ndarray,
        groups: np.ndarray | None,
        paths: np.ndarray | None = None,
    ) -> Split:
        """Refuses 16-bit images that would be read as very dark."""
        refuse_dark(self.levels, decoding, names)
        pixels = decoding if self.images is None else self.images
        return Split(pixels, labels, paths, self.digests, names, groups, None, self.identities, self.sketches)


def collect(examined: Iterable[Examined], count: int, size: int, keep_pixels: bool) -> Decoded:
    """Shows its progress if it takes long."""
    decoded = Decoded(
        digests=np.empty(count, "<u8"),
        levels=np.empty(count, np.int32),
        identities=np.empty(count, "<u8"),
        sketches=np.empty((count, SKETCH_LENGTH), np.int16),
        images=np.empty((count, size, size, 3), np.uint8) if keep_pixels else None,
    )
    began = last_line = time.monotonic()
    for index, image in enumerate(examined):
        decoded.digests[index], decoded.levels[index] = digests_of([image.pixels])[0], image.level
        decoded.identities[index], decoded.sketches[index] = image.identity, image.sketch
        if decoded.images is not None:
            decoded.images[index] = image.pixels
        if (now := time.monotonic()) - last_line >= SECONDS_BETWEEN_LINES:
            last_line, left = now, (now - began) * (count / (index + 1) - 1)
            print(f"Reading images, once: {index + 1:,} of {count:,}, {left:,.0f} s left", file=sys.stderr, flush=True)
    return decoded


def clipping_warnings(splits: Iterable[Decoded], pixel_max: int | None) -> tuple[str, ...]:
    levels = np.concatenate([split.levels for split in splits])
    if not pixel_max or not (clipped := int((levels > pixel_max).sum())):
        return ()
    return (f"{clipped:,} images have values up to {levels.max()}, and all above --pixel-max {pixel_max} is white.",)

"""The images of one split, with all that is known of each."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from PIL import Image

from skcl.data.pictures import Decoding, digests_of, read_again, read_whole
from skcl.data.sketches import SKETCH_LENGTH, THUMBNAIL_SIDE, sketch_of
from skcl.errors import UserError, listing


@dataclass(frozen=True, eq=False)
class Split:
    """Images with their `labels`, int64 [N].

    `pixels` is uint8 [N, S, S, 3], or for images that stay on disk, how to decode them. `paths` has the full path of
    each file, if there are files. `names`, str [N], is what a run stores and a message shows: a path from the data's
    folder, or a position such as `test/17`. `groups`, int64 [N], gives one number to the images that belong together,
    in this split and in the others. It is None if each image stands alone. `copy_sets` does the same for
    copies and near-copies alone.
    """

    pixels: np.ndarray | Decoding
    labels: np.ndarray
    paths: np.ndarray | None = None
    known_digests: np.ndarray | None = None
    names: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    groups: np.ndarray | None = None
    copy_sets: np.ndarray | None = None
    known_identities: np.ndarray | None = None
    known_sketches: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not len(self.names):
            object.__setattr__(self, "names", numbered_names("image", len(self)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.pixels, np.ndarray)

    @property
    def size(self) -> int:
        """The side S of every image."""
        return int(self.pixels.shape[1]) if isinstance(self.pixels, np.ndarray) else self.pixels.size

    @property
    def images(self) -> np.ndarray:
        """uint8 [N, S, S, 3], of a split that is `in_memory`."""
        if not isinstance(self.pixels, np.ndarray):
            raise UserError(
                f"This needs all {len(self):,} images in memory, and they do not fit. Use a smaller --image-size, "
                "or set SKCL_IMAGE_MEMORY to the gigabytes that images may take."
            )
        return self.pixels

    def fetch(self, indices: np.ndarray) -> np.ndarray:
        """uint8 [n, S, S, 3]. Any number of threads may call it at once."""
        if isinstance(self.pixels, np.ndarray):
            return self.pixels[indices]
        assert self.paths is not None
        images = read_again(self.paths[indices].tolist(), self.pixels)
        self._refuse_changed(indices, images)
        return images

    def fetch_whole(self, indices: np.ndarray, decoding: Decoding) -> list[tuple[np.ndarray, Image.Image]]:
        """Each image's square and its uncropped picture, from its file. Without a file, the square is all there is."""
        if self.paths is None:
            return [(square, Image.fromarray(square)) for square in self.images[indices]]
        found = read_whole(self.paths[indices].tolist(), decoding)
        self._refuse_changed(indices, (square for square, _ in found))
        return found

    def _refuse_changed(self, indices: np.ndarray, images: Iterable[np.ndarray]) -> None:
        assert self.paths is not None
        if len(changed := self.paths[indices][digests_of(images) != self.digests[indices]]):
            raise UserError(f"These images have changed since they were first read: {listing(changed)}. Put them back.")

    def take(self, indices: np.ndarray) -> "Split":
        """The images at `indices`, with all that is known of each."""
        known = {column.name: getattr(self, column.name) for column in fields(self)}
        return replace(self, **{name: rows[indices] for name, rows in known.items() if isinstance(rows, np.ndarray)})

    @cached_property
    def digests(self) -> np.ndarray:
        """uint64 [N], from the pixels that are trained on."""
        return digests_of(self.images) if self.known_digests is None else self.known_digests

    @property
    def identities(self) -> np.ndarray:
        """uint64 [N], from the pixels too, but the same at any image size. A built-in source has only one size."""
        return self.digests if self.known_identities is None else self.known_identities

    @property
    def sketches(self) -> np.ndarray:
        """int16 [N, 76], by which near-copies are found."""
        if self.known_sketches is not None:
            return self.known_sketches
        if self.size != THUMBNAIL_SIDE:
            return np.zeros((len(self), SKETCH_LENGTH), np.int16)
        return np.stack([sketch_of(image, self.size) for image in self.images])


def numbered_names(role: str, count: int) -> np.ndarray:
    """str [N]: names such as `test/17`, for images that have no file."""
    return np.array([f"{role}/{index}" for index in range(count)], dtype=object)

"""The images that a model is given: files, folders, open images and arrays, in any mix."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from skcl.data.arrays import as_pictures
from skcl.data.pictures import Decoding, attempt_each, refuse_dark, square_of_file, square_of_image
from skcl.data.rgb import NO_LEVEL
from skcl.data.tree import SUFFIXES, describe_strays, image_files
from skcl.errors import UserError, listing


@dataclass(frozen=True)
class GivenImages:
    """`notes` name the files in folders that are no images."""

    items: Sequence[Path | Image.Image | np.ndarray]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, images: Any) -> "GivenImages":
        """One image or several. A folder stands for the images at any depth below it, in the order of their paths."""
        listed = _listed(images)
        paths = {at: Path(one).expanduser() for at, one in enumerate(listed) if isinstance(one, str | os.PathLike)}
        if missing := [path for path in paths.values() if not os.path.lexists(path)]:
            raise UserError(f"No such image or folder: {listing(missing)}.")
        others = [one for at, one in enumerate(listed) if at not in paths]
        pictures = iter(as_pictures("this call", others) if others else ())
        items: list[Path | Image.Image | np.ndarray] = []
        strays: Counter[str] = Counter()
        for path in map(paths.get, range(len(listed))):
            items += [next(pictures)] if path is None else image_files(path, strays) if path.is_dir() else [path]
        if not items:
            raise UserError(f"No image to classify. Name files or folders that hold some ({', '.join(SUFFIXES)}).")
        return cls(items, (describe_strays(strays),) if strays else ())

    def name(self, index: int) -> str:
        item = self.items[index]
        return str(item) if isinstance(item, Path) else f"image {index}"

    def pixels(self, decoding: Decoding, unreadable: dict[int, str] | None = None) -> Iterator[np.ndarray]:
        """uint8 [S, S, 3] for each image that can be read.

        The cause for each of the others is put into `unreadable`. Without that, they are refused after the last.
        """

        def read(item: Path | Image.Image | np.ndarray) -> tuple[np.ndarray, int]:
            if isinstance(item, Path):
                return square_of_file(item, decoding)
            return square_of_image(Image.fromarray(item.squeeze()) if isinstance(item, np.ndarray) else item, decoding)

        causes, levels = {} if unreadable is None else unreadable, np.full(len(self.items), NO_LEVEL)
        # Open images may share a file, which two threads must not read at once.
        workers = 0 if any(isinstance(item, Image.Image) for item in self.items) else None
        for index, found in enumerate(attempt_each(self.items, read, workers)):
            if isinstance(found, str):
                causes[index] = found
            else:
                pixels, levels[index] = found
                yield pixels
        if causes and unreadable is None:
            broken = listing(f"{self.name(index)} ({cause})" for index, cause in causes.items())
            raise UserError(f"Cannot read these images: {broken}. Replace or remove them.")
        refuse_dark(levels, decoding, list(map(self.name, range(len(levels)))))


def _listed(images: Any) -> list[Any]:
    if isinstance(images, str | os.PathLike | Image.Image):
        return [images]
    shape = tuple(getattr(images, "shape", ()))
    # With three dimensions, it is one image if one of them can be its channels, and otherwise grey images.
    if len(shape) == 2 or (len(shape) == 3 and (shape[0] in (1, 3, 4) or shape[2] in (1, 3, 4))):
        return [images]
    if not isinstance(images, Iterable) or isinstance(images, bytes) or hasattr(images, "read"):
        raise UserError(f"images must be paths, PIL images, arrays or tensors; got {type(images).__name__}.")
    return list(images)

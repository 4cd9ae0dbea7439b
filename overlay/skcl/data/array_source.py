"""The images of a `skcl.Data`, as splits."""

import numpy as np
from PIL import Image

from skcl.data.arrays import Data, Part
from skcl.data.dataset import SourceImages, Split, numbered_names
from skcl.data.pictures import Decoding, square_pixels
from skcl.errors import UserError


def read_arrays(data: Data, decoding: Decoding) -> SourceImages:
    numbers: dict[str, int] = {}
    splits = {}
    for role, part in data.parts.items():
        groups = np.array([numbers.setdefault(name, len(numbers)) for name in part.groups]) if part.groups else None
        names = numbered_names(role, len(part.labels))
        splits[role] = Split(_squares(role, part, decoding), part.labels, names=names, groups=groups)
    notes: tuple[str, ...] = ()
    if "validation" in splits and "test" not in splits:
        splits["test"], notes = (
            splits.pop("validation"),
            ("Scores are on the validation images, since there is no test.",),
        )
    return SourceImages(data.class_names, splits["train"], splits.get("test"), notes, splits.get("validation"))


def _squares(role: str, part: Part, decoding: Decoding) -> np.ndarray:
    """uint8 [N, S, S, 3], made as those of image files are."""
    shape = (len(part.labels), decoding.size, decoding.size, 3)
    if isinstance(part.images, np.ndarray) and part.images.shape == shape:
        return part.images
    squares = np.empty(shape, np.uint8)
    for index, image in enumerate(part.images):
        try:
            squares[index] = square_pixels(_picture(image), decoding)[0]
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read image {index} of {role} ({error}). Replace or remove it.") from error
    return squares


def _picture(image: np.ndarray | Image.Image) -> Image.Image:
    # A copy, since decoding a JPEG at a smaller size would change the caller's image.
    return image.copy() if isinstance(image, Image.Image) else Image.fromarray(image.squeeze())

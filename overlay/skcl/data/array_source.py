"""The images of a `skcl.Data`, as splits."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image

from skcl.data.arrays import ArraySplit, Data
from skcl.data.dataset import SourceImages
from skcl.data.decoded import clipping_warnings, collect
from skcl.data.grouping import given_groups
from skcl.data.pictures import Decoding, Examined, examine
from skcl.data.split import numbered_names
from skcl.errors import UserError


def read_arrays(data: Data, decoding: Decoding) -> SourceImages:
    """The images are resized and known as those of files are, so arrays and a folder of them are split alike."""
    groups = given_groups({role: part.groups for role, part in data.parts.items()})
    decoded, splits = {}, {}
    for role, part in data.parts.items():
        count = len(part.labels)
        decoded[role] = collect(_examined(role, part, decoding), count, decoding.size, keep_pixels=True)
        splits[role] = decoded[role].as_split(decoding, part.labels, numbered_names(role, count), groups[role])
    notes = []
    if "validation" in splits and "test" not in splits:
        splits["test"] = splits.pop("validation")
        notes.append("Scores are on the validation images, since there are no test images.")
    return SourceImages(
        class_names=data.class_names,
        train=splits["train"],
        test=splits.get("test"),
        validation=splits.get("validation"),
        notes=tuple(notes),
        doubts=clipping_warnings(decoded.values(), decoding.pixel_max),
        has_16_bits=any(split.has_16_bits for split in decoded.values()),
    )


def _examined(role: str, part: ArraySplit, decoding: Decoding) -> Iterator[Examined]:
    for index, image in enumerate(part.images):
        try:
            yield examine(partial(_picture, image), decoding)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read image {index} of {role} ({error}). Replace or remove it.") from error


def _picture(image: np.ndarray | Image.Image) -> Image.Image:
    # A copy, since decoding a JPEG at a smaller size would change the caller's image.
    return image.copy() if isinstance(image, Image.Image) else Image.fromarray(image.squeeze())

"""Images that do not fit in memory stay on disk, and are decoded when a batch needs them."""

import math
import os
from collections.abc import Iterable, Iterator

import numpy as np

from skcl.data.limits import machine_memory
from skcl.data.read_ahead import read_ahead
from skcl.data.split import Split
from skcl.errors import UserError


def prefetched(split: Split, chunks: Iterable[np.ndarray], workers: int) -> Iterator[np.ndarray]:
    """The images of each chunk of indices, uint8 [n, S, S, 3], in order and the same for any number of `workers`.

    Each worker decodes one chunk ahead. With 0, or with images in memory, the caller does the work.
    """
    return read_ahead(split.fetch, chunks, 0 if split.in_memory else workers)


def image_memory() -> float:
    """The bytes that decoded images may take: `SKCL_IMAGE_MEMORY` gigabytes, or a quarter of what there is.

    A cut or a held-out split copies them once, and training needs the rest.
    """
    given = os.environ.get("SKCL_IMAGE_MEMORY")
    if not given:
        return machine_memory() / 4
    try:
        gigabytes = float(given)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise UserError(f"SKCL_IMAGE_MEMORY is '{given}'. Give a number of gigabytes, or 0 to keep images on disk.")
    return gigabytes * 1e9


def image_bytes(images: int, size: int) -> int:
    return images * size * size * 3

"""What an image is known by, whatever the size at which it is trained on.

Both its identity and its sketch come from a thumbnail of the whole image. Splits rest on them, so they are computed in
whole numbers, and any change to them needs a new version of the `Rules`.
"""

import numpy as np
from PIL import Image

# CIFAR's side, so that its images are their own thumbnails.
THUMBNAIL_SIDE = 32
# The length to which the shape of every image is scaled. Squared distances then stay exact in float32.
SHAPE_LENGTH = 2000
_FREQUENCIES, _BANDS = 8, 4
# A sketch holds the cosines that a mirror keeps, those whose sign it flips, and the mean colours of four bands.
SYMMETRIC, ANTISYMMETRIC, SHAPE, COLOURS = slice(0, 32), slice(32, 64), slice(0, 64), slice(64, 76)
SKETCH_LENGTH = COLOURS.stop
# Smaller or flatter images are too alike for their shape to tell a copy. Contrast is in grey levels.
_SMALLEST_SIDE, _LEAST_CONTRAST = 16, 0.5

_LUMA = np.array([299.0, 587.0, 114.0])
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE)
_COSINES = np.round(1024 * _COSINES / np.sqrt([2] + [1] * (_FREQUENCIES - 1))[:, None])
# The coefficient of a cosine whose root mean square is one grey level.
_GREY_LEVEL = _LUMA.sum() * (_COSINES[1] ** 2).sum() * THUMBNAIL_SIDE
# Photographs have most of their energy in the lowest frequencies, which say least about which photograph it is.
_WEIGHTS = np.sqrt(np.add.outer(np.arange(_FREQUENCIES) ** 2, np.arange(_FREQUENCIES) ** 2))


def thumbnail_of(picture: Image.Image) -> np.ndarray:
    """uint8 [32, 32, 3], of an RGB image. It is not cropped, so that a copy stretched to a square looks the same."""
    return np.asarray(picture.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BICUBIC))


def sketch_of(thumbnail: np.ndarray, shorter_side: int) -> np.ndarray:
    """int16 [76]: the image's shape, as the lowest 8 × 8 cosines of its brightness, and then its colours.

    The shape is all zeros for an image that is too small or too flat to have near-copies.
    """
    sketch = np.zeros(SKETCH_LENGTH, np.int16)
    pixels = thumbnail.astype(np.float64)
    bands = pixels.reshape(_BANDS, -1, 3)
    sketch[COLOURS] = (np.ones(bands.shape[1]) @ bands).ravel() // bands.shape[1]
    cosines = _COSINES @ (pixels @ _LUMA) @ _COSINES.T
    if shorter_side >= _SMALLEST_SIDE and np.linalg.norm(cosines.ravel()[1:]) >= _LEAST_CONTRAST * _GREY_LEVEL:
        shape = cosines * _WEIGHTS
        shape = np.round(shape * (SHAPE_LENGTH / np.linalg.norm(shape)))
        sketch[SYMMETRIC], sketch[ANTISYMMETRIC] = shape[:, 0::2].ravel(), shape[:, 1::2].ravel()
    return sketch

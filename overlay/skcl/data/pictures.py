"""Image files to uint8 arrays."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from skcl.data.read_ahead import read_ahead
from skcl.errors import UserError, listing

MAX_FILE_BYTES = 10**9
# The peak of an image that has no 16-bit values.
NO_PEAK = -1
_FILES_A_TASK = 16


# From an open file and `pixel_max` to an RGB image and its highest 16-bit value.
ToRgb = Callable[[Image.Image, int | None], tuple[Image.Image, int]]


def as_shown(file: Image.Image, pixel_max: int | None) -> tuple[Image.Image, int]:
    """The image as a viewer shows it, in RGB, and its highest 16-bit value."""
    picture, peak = ImageOps.exif_transpose(file), NO_PEAK
    # Pillow opens a 16-bit PGM as 32 bits, scaled to 65535.
    if picture.mode.startswith("I;16") or (picture.mode, file.format) == ("I", "PPM"):
        values = np.asarray(picture).astype(np.int32)
        peak = int(values.max())
        # Pillow's own conversion clips at 255, which would turn most 16-bit scans white.
        scaled = values * 256 // ((pixel_max or 65535) + 1)
        picture = Image.fromarray(scaled.clip(max=255).astype(np.uint8))
    elif picture.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB"), peak


@dataclass(frozen=True)
class Decoding:
    """`size` is the side of the result. `pixel_max` is the 16-bit value that becomes white."""

    size: int
    pixel_max: int | None = None
    to_rgb: ToRgb = as_shown


def read_picture(path: Path | str, size: int, pixel_max: int | None = None) -> np.ndarray:
    """uint8 [size, size, 3]: upright, in RGB, the shorter side scaled to `size` and the centre kept."""
    return _decode(Path(path), Decoding(size, pixel_max))[0]


def read_pictures(paths: Iterable[Path | str], decoding: Decoding, workers: int | None = None) -> np.ndarray:
    """uint8 [N, S, S, 3]. Names every file that cannot be read."""
    files = list(paths)
    images = np.empty((len(files), decoding.size, decoding.size, 3), np.uint8)
    for index, (image, _) in enumerate(decode_each(files, decoding, workers)):
        images[index] = image
    return images


def decode_each(
    paths: list[Path | str] | list[str], decoding: Decoding, workers: int | None = None
) -> Iterator[tuple[np.ndarray, int]]:
    """Each image with its highest 16-bit value, in order. After the last, names every file that cannot be read."""

    def attempt(path: Path | str) -> tuple[np.ndarray, int] | str:
        try:
            return _decode(Path(path), decoding)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            return f"{path} ({error})"

    parts = (paths[start : start + _FILES_A_TASK] for start in range(0, len(paths), _FILES_A_TASK))
    broken = []
    for results in read_ahead(lambda part: list(map(attempt, part)), parts, cores() if workers is None else workers):
        broken += [result for result in results if isinstance(result, str)]
        yield from (result for result in results if not isinstance(result, str))
    if broken:
        raise UserError(f"Cannot read these images: {listing(broken)}. Replace or remove them.")


def digests_of(images: Iterable[np.ndarray]) -> np.ndarray:
    """uint64 [N]."""
    return np.frombuffer(b"".join(hashlib.sha256(image.tobytes()).digest()[:8] for image in images), dtype="<u8")


def cores() -> int:
    """Those that this process may use, which under Slurm are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _decode(path: Path, decoding: Decoding) -> tuple[np.ndarray, int]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
    with Image.open(path) as file:
        return square_pixels(file, decoding)


def square_pixels(file: Image.Image, decoding: Decoding) -> tuple[np.ndarray, int]:
    """uint8 [S, S, 3], and the highest 16-bit value. Fingerprints are digests of these pixels, so none may move."""
    size = decoding.size
    # A JPEG can be decoded at down to an eighth of its size, which is several times faster.
    file.draft(None, (4 * size, 4 * size))
    picture, peak = decoding.to_rgb(file, decoding.pixel_max)
    return np.asarray(ImageOps.fit(picture, (size, size), Image.Resampling.BICUBIC)), peak

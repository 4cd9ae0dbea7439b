"""Image files to one uint8 array, through a cache."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from skcl.errors import UserError, listing
from skcl.files import cache_dir, replacing

MAX_FILE_BYTES = 10**9
# Part of each cache key. Raise it when `read_picture` gives other pixels.
CACHE_FORMAT = 1


def read_picture(path: Path, size: int) -> np.ndarray:
    """uint8 [size, size, 3]: upright, in RGB, the shorter side scaled to `size` and the centre kept."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
    with Image.open(path) as file:
        # A JPEG can be decoded at down to an eighth of its size, which is several times faster.
        file.draft(None, (4 * size, 4 * size))
        picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255, which would turn most 16-bit scans white.
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    elif picture.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return np.asarray(ImageOps.fit(picture.convert("RGB"), (size, size), Image.Resampling.BICUBIC))


def read_pictures(paths: Sequence[Path], size: int) -> np.ndarray:
    """uint8 [N, size, size, 3]. Names every file that cannot be read."""
    images = np.empty((len(paths), size, size, 3), np.uint8)

    def read(index: int) -> str | None:
        try:
            images[index] = read_picture(paths[index], size)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            return f"{paths[index]} ({error})"
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        broken = [problem for problem in pool.map(read, range(len(paths))) if problem]
    if broken:
        raise UserError(f"Cannot read these images: {listing(broken)}. Replace or remove them.")
    return images


def read_pictures_cached(paths: Sequence[Path], size: int) -> np.ndarray:
    """`read_pictures`, kept in the cache until a file's name, size or time changes."""
    key = hashlib.sha256(f"{CACHE_FORMAT} {size}".encode())
    for path in paths:
        status = path.stat()
        key.update(os.fsencode(path) + f"\0{status.st_size} {status.st_mtime_ns}\0".encode())
    cached = cache_dir() / "images" / f"{key.hexdigest()[:32]}.npy"
    # The cache only saves time: one that is absent, damaged or read-only is no error.
    with contextlib.suppress(OSError, ValueError, EOFError):
        return np.load(cached, allow_pickle=False)
    images = read_pictures(paths, size)
    with contextlib.suppress(OSError, UserError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with replacing(cached) as file:
            np.save(file, images)
    return images

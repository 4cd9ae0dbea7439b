"""Decoding a list of files once. The cache only saves time: one that is absent, damaged or read-only is no error.

An index holds each image's digest, under its zip archive's checksum. The pixels are a file beside it, and are used
only if they give those digests.
"""

import contextlib
import hashlib
import os
import sys
import time
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skcl.data.pictures import Decoding, decode_each, digests_of
from skcl.errors import UserError
from skcl.files import cache_dir, replacing

# Part of each key. Raise it when a file gives other pixels, or the index other contents.
CACHE_FORMAT = 1
SECONDS_BETWEEN_LINES = 10


@dataclass(frozen=True)
class Decoded:
    """`digests` is uint64 [N]; `peaks`, int32 [N], has each image's highest 16-bit value, or `NO_PEAK`."""

    digests: np.ndarray
    peaks: np.ndarray
    images: np.ndarray | None = None


def decode_cached(paths: list[str], decoding: Decoding, keep_pixels: bool) -> Decoded:
    """Kept until a file's name, size or time changes."""
    key = _key(paths, decoding)
    stem = cache_dir() / "images" / key
    with contextlib.suppress(Exception):  # NumPy and zipfile report damage in a dozen different types.
        return _load(stem, len(paths), decoding.size, keep_pixels)
    decoded = _decode(paths, decoding, keep_pixels)
    with contextlib.suppress(OSError, UserError):
        stem.parent.mkdir(parents=True, exist_ok=True)
        with replacing(stem.with_suffix(".npz")) as file:
            np.savez(file, key=key, digests=decoded.digests, peaks=decoded.peaks)
        if decoded.images is not None:
            with replacing(stem.with_suffix(".npy")) as file:
                np.save(file, decoded.images)
    return decoded


def _key(paths: list[str], decoding: Decoding) -> str:
    scale = f" {decoding.pixel_max}" if decoding.pixel_max else ""
    key = hashlib.sha256(f"{CACHE_FORMAT} {decoding.size}{scale} {decoding.to_rgb.__name__}".encode())
    for path in paths:
        # A link to nothing is named when it is decoded, with the other broken images.
        with contextlib.suppress(OSError):
            key.update(os.fsencode(path))
            status = Path(path).stat()
            key.update(f"\0{status.st_size} {status.st_mtime_ns}\0".encode())
    return key.hexdigest()[:32]


def _load(stem: Path, count: int, size: int, keep_pixels: bool) -> Decoded:
    with np.load(stem.with_suffix(".npz"), allow_pickle=False) as index:
        decoded = Decoded(index["digests"], index["peaks"])
        if index.zip.testzip() or index["key"] != stem.name or len(decoded.digests) != count:
            raise zipfile.BadZipFile("not the whole index of these images")
    if not keep_pixels:
        return decoded
    images = np.load(stem.with_suffix(".npy"), allow_pickle=False)
    if (images.shape, images.dtype) != ((count, size, size, 3), np.uint8):
        raise ValueError("not these images")
    if not np.array_equal(digests_of(images), decoded.digests):
        raise ValueError("damaged pixels")
    return replace(decoded, images=images)


def _decode(paths: list[str], decoding: Decoding, keep_pixels: bool) -> Decoded:
    count, size = len(paths), decoding.size
    images = np.empty((count, size, size, 3), np.uint8) if keep_pixels else None
    digests, peaks = np.empty(count, "<u8"), np.empty(count, np.int32)
    began = last_line = time.monotonic()
    for index, (image, peak) in enumerate(decode_each(paths, decoding)):
        digests[index], peaks[index] = digests_of([image])[0], peak
        if images is not None:
            images[index] = image
        if (now := time.monotonic()) - last_line >= SECONDS_BETWEEN_LINES:
            last_line, left = now, (now - began) * (count / (index + 1) - 1)
            print(f"Reading images, once: {index + 1:,} of {count:,}, {left:,.0f} s left", file=sys.stderr, flush=True)
    return Decoded(digests, peaks, images)

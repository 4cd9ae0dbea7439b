"""Decoding a list of files once. The cache only saves time: one that is absent, damaged or read-only is no error.

An index holds what is known of each image, under its zip archive's checksum. The pixels are a file beside it, and are
used only if they give the digests in the index.
"""

import contextlib
import hashlib
import os
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from skcl.data.decoded import Decoded, collect
from skcl.data.pictures import Decoding, digests_of, examine_each
from skcl.data.rgb import WHITE_OF_16_BITS
from skcl.errors import UserError
from skcl.files import cache_dir, replacing

# Part of each key. Raise it when a file gives other pixels, or the index other contents.
CACHE_FORMAT = 2

_INDEXED = ("digests", "levels", "identities", "sketches")


def decode_cached(paths: list[str], decoding: Decoding, keep_pixels: bool) -> Decoded:
    """Kept until a file is changed, moved or replaced."""
    key = _key(paths, decoding)
    stem = cache_dir() / "images" / key
    with contextlib.suppress(Exception):  # NumPy and zipfile report damage in a dozen different types.
        return _load(stem, len(paths), decoding.size, keep_pixels)
    decoded = collect(examine_each(paths, decoding), len(paths), decoding.size, keep_pixels)
    with contextlib.suppress(OSError, UserError):
        stem.parent.mkdir(parents=True, exist_ok=True)
        with replacing(stem.with_suffix(".npz")) as file:
            np.savez(file, key=key, **{name: getattr(decoded, name) for name in _INDEXED})
        if decoded.images is not None:
            with replacing(stem.with_suffix(".npy")) as file:
                np.save(file, decoded.images)
    return decoded


def _key(paths: list[str], decoding: Decoding) -> str:
    white = decoding.pixel_max or WHITE_OF_16_BITS
    reading = f"{CACHE_FORMAT} {decoding.size} {white} {decoding.to_rgb.__name__} {decoding.framing}"
    key = hashlib.sha256(reading.encode())
    for path in paths:
        # A link to nothing is named when it is decoded, with the other broken images.
        with contextlib.suppress(OSError):
            key.update(os.fsencode(path))
            status = Path(path).stat()
            # Archives and `cp -p` give many files one time of writing, but nobody can set the time of the last change.
            key.update(f"\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}\0".encode())
    return key.hexdigest()[:32]


def _load(stem: Path, count: int, size: int, keep_pixels: bool) -> Decoded:
    with np.load(stem.with_suffix(".npz"), allow_pickle=False) as index:
        decoded = Decoded(**{name: index[name] for name in _INDEXED})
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

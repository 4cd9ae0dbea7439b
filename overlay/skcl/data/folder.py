"""The images of a folder, found by their class folders or by lists, as splits."""

import posixpath
from pathlib import Path

import numpy as np

from skcl.data.dataset import SourceImages, Split
from skcl.data.image_cache import decode_cached
from skcl.data.layout import find_layout
from skcl.data.pictures import NO_PEAK, Decoding
from skcl.data.spec import DataSpec
from skcl.data.streaming import image_bytes, image_memory

# 16-bit images that all stay within this many bits use a quarter of their range, or less.
_DARK_BITS = 14


def read_folder(spec: DataSpec, size: int) -> SourceImages:
    layout = find_layout(spec)
    names, notes = layout.class_names, list(layout.notes)
    needed = image_bytes(sum(len(paths) for classes in layout.files.values() for paths in classes), size)
    in_memory = needed <= image_memory()
    if not in_memory:
        notes.append(f"The images would take {needed / 1e9:.1f} GB, so they stay on disk and are read for each batch.")
    decoding = spec.rules.decoding(size, spec.pixel_max)
    read = {role: _read_split(layout.root, classes, decoding, in_memory) for role, classes in layout.files.items()}
    splits = {role: split for role, (split, _) in read.items()}
    doubts = (*layout.warnings, *_range_warnings(np.concatenate([peaks for _, peaks in read.values()]), spec))
    return SourceImages(
        class_names=names,
        train=splits["train"],
        test=splits.get("test"),
        validation=splits.get("validation"),
        superclasses=layout.superclasses,
        notes=tuple(notes),
        doubts=doubts,
        passed_over=layout.passed_over,
    )


def _read_split(root: Path, classes: list[list[str]], decoding: Decoding, in_memory: bool) -> tuple[Split, np.ndarray]:
    """With each image's highest 16-bit value."""
    labels = np.repeat(np.arange(len(classes), dtype=np.int64), [len(paths) for paths in classes])
    names = [posixpath.relpath(path, root) if path.startswith("/") else path for paths in classes for path in paths]
    paths = [posixpath.join(str(root), path) for paths in classes for path in paths]
    decoded = decode_cached(paths, decoding, keep_pixels=in_memory)
    pixels = decoding if decoded.images is None else decoded.images
    return Split(
        pixels, labels, np.array(paths, dtype=object), decoded.digests, np.array(names, dtype=object)
    ), decoded.peaks


def _range_warnings(peaks: np.ndarray, spec: DataSpec) -> list[str]:
    peaks = peaks[peaks != NO_PEAK]
    if not len(peaks):
        return []
    peak = int(peaks.max())
    if spec.pixel_max and peak > spec.pixel_max:
        clipped = int((peaks > spec.pixel_max).sum())
        return [f"{clipped:,} images have values up to {peak}, and all above --pixel-max {spec.pixel_max} is white."]
    if not spec.pixel_max and peak.bit_length() <= _DARK_BITS:
        bits = max(8, peak.bit_length() + peak.bit_length() % 2)
        return [
            f"The {len(peaks):,} images with 16 bits hold values from 0 to {peak} only, of 65535, so they are read as "
            f"very dark. If they have {bits} bits, pass --pixel-max {2**bits - 1}."
        ]
    return []

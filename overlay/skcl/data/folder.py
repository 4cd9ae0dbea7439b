"""The images of a folder, found by their class folders or by lists, as splits."""

import posixpath

import numpy as np

from skcl.data.dataset import SourceImages
from skcl.data.decoded import clipping_warnings
from skcl.data.grouping import given_groups
from skcl.data.image_cache import decode_cached
from skcl.data.layout import Layout, find_layout
from skcl.data.pictures import Decoding
from skcl.data.spec import DataSpec
from skcl.data.streaming import image_bytes, image_memory


def read_folder(spec: DataSpec, size: int) -> SourceImages:
    return read_layout(find_layout(spec), spec.rules.decoding(size, spec.pixel_max), spec.pixel_max)


def read_layout(layout: Layout, decoding: Decoding, pixel_max: int | None) -> SourceImages:
    """`pixel_max` is the one that the user gave."""
    names, notes = layout.class_names, list(layout.notes)
    needed = image_bytes(sum(len(paths) for classes in layout.files.values() for paths in classes), decoding.size)
    in_memory = needed <= image_memory()
    if not in_memory:
        notes.append(f"The images would take {needed / 1e9:.1f} GB, so they stay on disk and are read for each batch.")
    files = {role: [path for paths in classes for path in paths] for role, classes in layout.files.items()}
    groups = given_groups({role: [layout.groups.get(path, ()) for path in paths] for role, paths in files.items()})
    root, decoded, splits = str(layout.root), {}, {}
    for role, classes in layout.files.items():
        labels = np.repeat(np.arange(len(classes), dtype=np.int64), [len(paths) for paths in classes])
        # A list may name images outside the folder by their full paths, which a run must not store as names.
        shown = [posixpath.relpath(path, root) if path.startswith("/") else path for path in files[role]]
        paths = [posixpath.join(root, path) for path in files[role]]
        decoded[role] = decode_cached(paths, decoding, keep_pixels=in_memory)
        splits[role] = decoded[role].as_split(
            decoding, labels, np.array(shown, dtype=object), groups[role], np.array(paths, dtype=object)
        )
    return SourceImages(
        class_names=names,
        train=splits["train"],
        test=splits.get("test"),
        validation=splits.get("validation"),
        superclasses=layout.superclasses,
        notes=tuple(notes),
        doubts=clipping_warnings(decoded.values(), pixel_max),
        passed_over=layout.passed_over,
        has_16_bits=any(split.has_16_bits for split in decoded.values()),
    )

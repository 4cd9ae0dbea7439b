"""An image folder as training and test images."""

import os
from pathlib import Path

import numpy as np

from skcl.data.dataset import Images, Split
from skcl.data.layout import LAYOUT, find_layout
from skcl.data.pictures import read_pictures_cached
from skcl.errors import UserError, listing

HELD_OUT_SHARE = 0.2


def read_folder(root: Path, size: int) -> Images:
    layout = find_layout(root)
    names, notes = layout.class_names, list(layout.notes)
    _check_memory(sum(map(len, layout.train + (layout.test or []))), size)
    train = _read_split(layout.train, size)
    if layout.test is None:
        train, test = _hold_out(train)
        notes.append(f"No test/ or val/ folder: {len(test):,} images, a fixed fifth of each class, are held out.")
    else:
        test = _read_split(layout.test, size)
    if len(test) < 2:
        raise UserError(f"{root} gives {len(test)} test images, and two are the least. {LAYOUT}")
    if untested := np.setdiff1d(np.arange(len(names)), test.labels).tolist():
        notes.append(f"No test image, so left out of the scores: {listing(names[label] for label in untested)}.")
    return Images(names, train, test, tuple(notes))


def machine_memory() -> int:
    """In bytes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _check_memory(images: int, size: int) -> None:
    """Images stay in memory, and a cut or a split copies them once."""
    needed, memory = images * size * size * 3, machine_memory()
    if needed > memory / 2:
        raise UserError(
            f"{images:,} images of {size}×{size} take {needed / 1e9:.1f} GB, and the limit is half of this machine's "
            f"{memory / 1e9:.1f} GB. Use a smaller --image-size."
        )


def _read_split(files_by_class: list[list[Path]], size: int) -> Split:
    labels = np.repeat(np.arange(len(files_by_class), dtype=np.int64), [len(files) for files in files_by_class])
    return Split(read_pictures_cached([path for files in files_by_class for path in files], size), labels)


def _hold_out(images: Split) -> tuple[Split, Split]:
    """Split each class by its images' digests, so that no seed or file name has a say."""
    held_out = np.zeros(len(images), dtype=bool)
    for label in np.unique(images.labels):
        members = np.flatnonzero(images.labels == label)
        count = min(max(1, round(len(members) * HELD_OUT_SHARE)), len(members) - 1)
        held_out[members[np.argsort(images.digests[members], kind="stable")[:count]]] = True
    return images.take(np.flatnonzero(~held_out)), images.take(np.flatnonzero(held_out))

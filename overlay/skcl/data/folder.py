"""An image folder: `train/<class>/` with `test/<class>/` or `val/<class>/`, or `<class>/` alone."""

from pathlib import Path

import numpy as np

from skcl.data.dataset import Images, Split
from skcl.data.pictures import SUFFIXES, read_pictures_cached
from skcl.errors import UserError, listing
from skcl.names import doubled, name_key

TRAIN_FOLDERS = ("train", "training")
TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")
HELD_OUT_SHARE = 0.2
LAYOUT = "Expected FOLDER/train/<class>/<images>, with test/ or val/ beside train/."


def read_folder(root: Path, size: int) -> Images:
    """Classes are in the order of their names, and images in the order of their paths."""
    parts = {name_key(folder.name): folder for folder in _subfolders(root)}
    train_root = next((parts[name] for name in TRAIN_FOLDERS if name in parts), None)
    test_root = next((parts[name] for name in TEST_FOLDERS if name in parts), None)
    if train_root is None and test_root is not None:
        raise UserError(f"{root} has {test_root.name}/ but no train/. {LAYOUT}")

    train_folders = _class_folders(train_root or root)
    if len(train_folders) < 2:
        inner = f" Did you mean {next(iter(train_folders.values()))}?" if train_folders and not train_root else ""
        raise UserError(f"{train_root or root} needs at least two class folders.{inner} {LAYOUT}")
    test_folders = _class_folders(test_root) if test_root else {}
    train_files = {key: _image_files(folder) for key, folder in train_folders.items()}
    untrained = [folder.name for key, folder in (test_folders | train_folders).items() if not train_files.get(key)]
    if untrained:
        raise UserError(
            f"No training image for these classes in {train_root or root}: {listing(untrained)}. "
            f"Add images ({', '.join(sorted(SUFFIXES))}), or remove their folders."
        )

    names = tuple(folder.name for folder in train_folders.values())
    train = _read_split(list(train_files.values()), size)
    notes = []
    if test_root:
        test = _read_split(
            [_image_files(test_folders[key]) if key in test_folders else [] for key in train_files], size
        )
        if unused := [parts[name].name for name in TEST_FOLDERS if parts.get(name, test_root) != test_root]:
            notes.append(f"Testing on {test_root.name}/; {listing(unused)}/ is not used.")
    else:
        train, test = _hold_out(train)
        notes.append(
            f"No test/ or val/ folder: {len(test):,} images, a fixed fifth of each class, are held out for testing."
        )
    if len(test) < 2:
        raise UserError(f"{test_root or root} gives {len(test)} test images, and two are the least. {LAYOUT}")
    if untested := np.setdiff1d(np.arange(len(names)), test.labels).tolist():
        notes.append(f"No test image, so left out of the scores: {listing(names[label] for label in untested)}.")
    return Images(names, train, test, tuple(notes))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _class_folders(folder: Path) -> dict[str, Path]:
    found = _subfolders(folder)
    if twice := doubled(path.name for path in found):
        raise UserError(f"These folders in {folder} name the same class: {listing(twice)}. Merge or rename them.")
    return dict(sorted((name_key(path.name), path) for path in found))


def _image_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(map(_is_hidden, path.parts[len(folder.parts) :]))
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

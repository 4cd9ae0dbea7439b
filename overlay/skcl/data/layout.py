"""Finding the classes and image files of a folder, without opening any."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from skcl.errors import UserError, listing
from skcl.names import doubled, name_key

SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
TRAIN_FOLDERS = ("train", "training")
TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")
LAYOUT = "Expected FOLDER/train/<class>/<images>, with test/ or val/ beside train/."
# Several matrices are classes × classes; at this limit each takes 1.6 GB.
MAX_CLASSES = 20_000


@dataclass(frozen=True)
class Layout:
    """The files of each class, in the order of names and then of paths. `test` is None without a test folder."""

    class_names: tuple[str, ...]
    train: list[list[Path]]
    test: list[list[Path]] | None
    notes: tuple[str, ...]


def find_layout(root: Path) -> Layout:
    """`train/<class>/` with `test/<class>/` or `val/<class>/`, or `<class>/` alone."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. {LAYOUT}")
    parts = {name_key(folder.name): folder for folder in _subfolders(root)}
    train_root = next((parts[name] for name in TRAIN_FOLDERS if name in parts), root)
    test_roots = [parts[name] for name in TEST_FOLDERS if name in parts]
    test_root = test_roots[0] if test_roots else None
    if train_root == root and test_root:
        raise UserError(f"{root} has {test_root.name}/ but no train/. {LAYOUT}")

    train_folders = _class_folders(train_root)
    if len(train_folders) < 2:
        inner = f" Did you mean {next(iter(train_folders.values()))}?" if train_folders and train_root == root else ""
        raise UserError(f"{train_root} needs at least two class folders.{inner} {LAYOUT}")
    test_folders = _class_folders(test_root) if test_root else {}
    strays: Counter[str] = Counter()
    train = {key: image_files(folder, strays) for key, folder in train_folders.items()}
    if untrained := [folder.name for key, folder in (test_folders | train_folders).items() if not train.get(key)]:
        raise UserError(
            f"No training image for these classes in {train_root}: {listing(untrained)}. "
            f"Add images ({', '.join(SUFFIXES)}), or remove their folders."
        )
    test = [image_files(test_folders[key], strays) if key in test_folders else [] for key in train]

    notes = []
    if len(test_roots) > 1:
        notes.append(f"Testing on {test_roots[0].name}/, and not on {test_roots[1].name}/.")
    if strays:
        notes.append(describe_strays(strays))
    names = tuple(folder.name for folder in train_folders.values())
    return Layout(names, list(train.values()), test if test_root else None, tuple(notes))


def image_files(folder: Path, strays: Counter[str]) -> list[Path]:
    """The images at any depth below `folder`. Other files that are not hidden are counted in `strays`, by suffix."""
    found = []
    for path in sorted(folder.rglob("*")):
        if not (path.is_dir() or any(map(_is_hidden, path.parts[len(folder.parts) :]))):
            if path.suffix.lower() in SUFFIXES:
                found.append(path)
            else:
                strays[path.suffix.lower() or "without a suffix"] += 1
    return found


def describe_strays(strays: Counter[str]) -> str:
    counted = (f"{count:,} {suffix}" for suffix, count in strays.most_common())
    return f"Files passed over, as they are in no image format that is read: {listing(counted)}."


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _class_folders(folder: Path) -> dict[str, Path]:
    found = _subfolders(folder)
    if len(found) > MAX_CLASSES:
        raise UserError(f"{folder} has {len(found):,} class folders, and the limit is {MAX_CLASSES:,}.")
    if twice := doubled(path.name for path in found):
        raise UserError(f"These folders in {folder} name the same class: {listing(twice)}. Merge or rename them.")
    return dict(sorted((name_key(path.name), path) for path in found))

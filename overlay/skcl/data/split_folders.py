"""Which of a folder's subfolders are its training, validation and test splits."""

import re
from dataclasses import dataclass, field

from skcl.data.spec import DataSpec
from skcl.data.tree import Folder, Tree
from skcl.errors import UserError, listing
from skcl.names import name_key, pair_names

# The words for each split, in order of preference.
SPLIT_WORDS = {
    "train": ("train", "training"),
    "test": ("test", "testing"),
    "validation": ("val", "valid", "validation"),
}
LAYOUT = "Expected FOLDER/train/<class>/<images>, with test/ or val/ beside train/."


@dataclass
class SplitFolders:
    """`train` is the root itself if that has no split folders, or None if it has others but not this one.

    `tests` and `validations` are candidates, the best first.
    """

    train: Folder | None
    tests: list[Folder] = field(default_factory=list)
    validations: list[Folder] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def find_split_folders(tree: Tree, spec: DataSpec) -> SplitFolders:
    top = tree.top
    if spec.layout == "classes":
        return SplitFolders(top)
    # The rest of a name, as the `seg` of `seg_train`, must be the same for all splits.
    by_rest: dict[str, dict[str, Folder]] = {}
    for folder in top.folders:
        if named := _split_word(folder.name):
            by_rest.setdefault(named[1], {})[named[0]] = folder
    if spec.layout == "splits":
        found = _by_role({word: by_rest[rest][word] for rest in sorted(by_rest)[::-1] for word in by_rest[rest]})
        if not found.train:
            raise UserError(f"--layout splits: no folder in {tree.root} has `train` in its name. {LAYOUT}")
        return found
    if "" in by_rest:
        return _by_role(by_rest[""])
    if not spec.rules.finds_splits_in_longer_names:
        return SplitFolders(top)

    # `bullet train` and `test tube` are classes, and hold their images directly.
    likely = [found for found in map(_by_role, by_rest.values()) if found.train and found.train.folders]
    whole = [found for found in likely if found.tests or found.validations]
    if len(whole) == 1:
        return whole[0]
    if len(whole) > 1:
        names = " and ".join(found.train.path for found in whole if found.train)
        raise UserError(
            f"{tree.root} has several sets of splits, with {names}. Move one set to a folder of its own, or pass "
            "--layout classes if these folders are classes."
        )
    doubts = [
        f"{found.train.path} was read as one class, but may be the training split. "
        "--layout splits reads it as that, and --layout classes ends this warning."
        for found in likely
        if found.train and not found.train.images
    ]
    if holders := [folder.path for folder in top.folders if _holds_splits(folder)]:
        doubts.append(
            "These folders were read as classes, but hold training and test folders, which were mixed: "
            f"{listing(holders)}. Pass the one that holds your splits to --data, or give the splits with --train-list "
            "and --test-list. --layout classes ends this warning."
        )
    return SplitFolders(top, warnings=doubts)


def _holds_splits(folder: Folder) -> bool:
    roles = ({split_role(inner.name) for inner in below.folders} - {None} for below in folder.below())
    return any("train" in found and len(found) > 1 for found in roles)


def unwrapped(folder: Folder, class_names: list[str] | None = None) -> Folder:
    """Past any folder that only wraps the class folders, as an archive's `train/train/` does."""
    while len(folder.folders) == 1 and (inner := folder.folders[0]).folders:
        if class_names and pair_names([inner.name], class_names):
            break
        folder = inner
    return folder


def split_role(text: str) -> str | None:
    """The split that a cell or a name such as `valid` or `test_images` stands for."""
    named = _split_word(text)
    return next((role for role, words in SPLIT_WORDS.items() if named and named[0] in words), None)


def _split_word(name: str) -> tuple[str, str] | None:
    """The word for a split in a name, and the rest of the name."""
    known = [word for words in SPLIT_WORDS.values() for word in words]
    if name_key(name) in known:
        return name_key(name), ""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    word = next((word for word in words if word in known), None)
    return (word, " ".join("*" if other == word else other for other in words)) if word else None


def _by_role(folders: dict[str, Folder]) -> SplitFolders:
    found = {role: [folders[word] for word in words if word in folders] for role, words in SPLIT_WORDS.items()}
    return SplitFolders(next(iter(found["train"]), None), found["test"], found["validation"])

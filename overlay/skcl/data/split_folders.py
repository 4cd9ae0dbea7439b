"""Which of a folder's subfolders are its training, validation and test splits."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, field

from skcl.data.spec import DataSpec
from skcl.data.split_words import SPLIT_WORDS, split_role, split_word
from skcl.data.tree import Folder, Tree
from skcl.errors import UserError, listing
from skcl.names import name_key, pair_names

LAYOUT = "Expected FOLDER/train/<class>/<images>, with test/ or val/ beside train/."


@dataclass
class SplitFolders:
    """`train` is the root itself if that has no split folders, or None if it has others but not this one.

    `tests` and `validations` are candidates, the best first.
    """

    train: Folder | None
    tests: list[Folder] = field(default_factory=list)
    validations: list[Folder] = field(default_factory=list)


def find_split_folders(tree: Tree, spec: DataSpec) -> SplitFolders:
    top = tree.top
    if spec.layout == "classes":
        return SplitFolders(top)
    # The rest of a name, as the `seg` of `seg_train`, must be the same for all splits.
    by_rest: dict[str, dict[str, Folder]] = {}
    for folder in top.folders:
        if named := split_word(folder.name):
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
    if spec.rules.refuses_doubtful_data and not spec.train_list:
        if lone := [found.train.path for found in likely if found.train and not found.train.images]:
            raise UserError(
                f"In {tree.root}, {lone[0]} could be the training split or one class. "
                "Pass --layout splits if it is the split, or --layout classes if it is a class."
            )
        holders = [folder.path for folder in top.folders if _holds_splits(folder)]
        if holders and len(top.folders) > 1 and not spec.subfolder:
            raise UserError(
                f"These folders of {tree.root} hold training and test folders, which would be mixed if they were read "
                f"as classes: {listing(holders)}. Pass the one that holds your splits to --data, or give the splits "
                "with --train-list and --test-list. To mix them, pass --layout classes."
            )
    return SplitFolders(top)


def refuse_doubtful_classes(tree: Tree, split: Folder, spec: DataSpec) -> None:
    """Refuse a training split whose top folders may well be something else than its classes."""
    if (spec.layout, spec.classes, spec.subfolder) != ("auto", "top", None) or not spec.rules.refuses_doubtful_data:
        return
    as_classes = f"pass --layout {'splits' if split.path else 'classes'}"
    inner = [folder for top in split.folders for folder in top.folders if folder.has_images]
    shared = {name: count for name, count in Counter(folder.name for folder in inner).items() if count > 1}
    tops = listing((top.name for top in split.folders), 4)
    inside = sum(len(folder.all_images()) for folder in inner if folder.name in shared) if len(shared) > 1 else 0
    if inside and 2 * inside > len(split.all_images()):
        example = shlex.quote(next(iter(shared)))
        raise UserError(
            f"In {tree.root / split.path}, the folders {tops} hold folders of the same names: {listing(shared, 4)}. "
            "Either could be the classes. If the inner ones are, and the outer ones are folds or sites, pass "
            f"--classes inner. If the outer ones are, pass --subfolder {example} to read just one "
            f"folder of each, or {as_classes} to read them all. If each pair is a class, pass --classes leaf."
        )
    names = {name_key(top.name) for top in split.folders}
    if names >= {"images", "masks"} or all(re.search(r"\b(fold|part|batch|shard|images) ?\d+$", n) for n in names):
        raise UserError(
            f"In {tree.root / split.path}, the folders {tops} do not look like classes. If a file has their images' "
            f"labels, pass that to --train-list. If they are classes, {as_classes}."
        )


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


def _by_role(folders: dict[str, Folder]) -> SplitFolders:
    found = {role: [folders[word] for word in words if word in folders] for role, words in SPLIT_WORDS.items()}
    return SplitFolders(next(iter(found["train"]), None), found["test"], found["validation"])

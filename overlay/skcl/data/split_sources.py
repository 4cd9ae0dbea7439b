"""Where each split comes from: the list that was given for it, or else a folder."""

from dataclasses import dataclass, field
from pathlib import Path

from skcl.data.class_folders import Labelled, label_by_folders
from skcl.data.columns import by_column
from skcl.data.list_rows import ImageList
from skcl.data.listed_files import class_folders_of, label_by_list
from skcl.data.lists import looks_like_list, read_list
from skcl.data.spec import DataSpec
from skcl.data.split_folders import LAYOUT, SplitFolders, find_split_folders, refuse_doubtful_classes, unwrapped
from skcl.data.tree import Folder, Tree, as_text
from skcl.errors import UserError, listing
from skcl.names import pair_names

# What people call the one folder of a split that has no labels.
_NO_CLASS = ("images", "img", "imgs", "unknown", "unlabeled", "unlabelled", "all")


@dataclass
class Splits:
    """`labelled` has `train`, and `validation` and `test` if they are given. `folders` are those that were read.

    `left_out` has a reason for images that are in no split, and `otherwise` is the reason for the rest of them.
    """

    labelled: dict[str, Labelled] = field(default_factory=dict)
    folders: list[Folder] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    otherwise: str = "outside the folders of the splits"
    notes: list[str] = field(default_factory=list)

    def add(self, role: str, labelled: Labelled) -> None:
        self.labelled[role] = labelled
        self.left_out |= labelled.left_out
        # What holds for the other splits' folders has been said of the training split's.
        self.notes += labelled.notes if role == "train" or labelled.listed else []

    def pass_over(self, folder: Folder, why: str) -> None:
        self.left_out |= dict.fromkeys(folder.all_images(), f"in {folder.path}, {why}")


def find_splits(tree: Tree, spec: DataSpec) -> Splits:
    splits = Splits()
    _add_lists(splits, tree, spec)
    if splits.labelled.keys() >= {"train", "test"}:
        return splits
    found = find_split_folders(tree, spec)
    if "train" not in splits.labelled:
        _add_training_folder(splits, found, tree, spec)
    _add_other_folders(splits, found, tree, spec)
    return splits


def _add_lists(splits: Splits, tree: Tree, spec: DataSpec) -> None:
    given = {"train": spec.train_list, "validation": spec.val_list, "test": spec.test_list}
    asked, old_reader = by_column(spec.column), spec.rules.read_list
    lists: dict[str, ImageList] = {}
    for role, path in given.items():
        if path:
            lists[role] = old_reader(Path(path)) if old_reader else read_list(Path(path), asked, is_first=not lists)
    if table := lists.get("train"):
        roles = {row.role for row in table.rows}
        # A table with a split column serves every split that it has.
        for role in ("validation", "test"):
            if role in roles and role not in lists and (role == "test" or spec.val_share is None):
                lists[role] = table
    for role, source in lists.items():
        splits.add(role, label_by_list(source, role, tree))
    if table and lists.get("validation") is table and "test" not in lists:
        splits.labelled["test"] = splits.labelled.pop("validation")
        splits.notes.append(f"{table.path.name} has no test rows, so scores are on its validation rows.")
    if table:
        splits.otherwise = "that no list in use names"
        if len(splits.labelled["train"].files) < 2:
            raise UserError(f"{table.path} gives every training image one label, and two classes are the least.")


def _add_training_folder(splits: Splits, found: SplitFolders, tree: Tree, spec: DataSpec) -> None:
    if not found.train:
        raise UserError(
            f"{tree.root} has {(found.tests + found.validations)[0].path} but no train/. {LAYOUT} "
            "If its folders are all classes, pass --layout classes."
        )
    is_root = found.train is tree.top
    folder = found.train if is_root else unwrapped(found.train)
    train = label_by_folders(folder, spec)
    if len(train.files) < 2:
        hint = f" Did you mean {tree.root / folder.folders[0].path}?" if is_root and folder.folders else ""
        if spec.subfolder or spec.classes == "inner":
            hint = ""
        elif folder.has_images and not hint:
            hint = f" If a file has its images' labels, pass that to --train-list{_candidates(tree, found.train)}."
            hint += "" if is_root else f" If {found.train.path} is itself a class, pass --layout classes."
        raise UserError(as_text(f"{tree.root / folder.path} needs at least two class folders.{hint} {LAYOUT}"))
    refuse_doubtful_classes(tree, folder, spec)
    # The folder that holds the images of --test-list is no class, nor are those images for training.
    others = {path for role in splits.labelled.values() for path in role.paths()}
    if taken := sum(path in others for path in train.paths()):
        rest = {name: [path for path in paths if path not in others] for name, paths in train.files.items()}
        emptied = {name for name, paths in train.files.items() if paths and not rest[name]}
        named = {name for split in splits.labelled.values() for name in split.files}
        named |= {path[-1] for split in splits.labelled.values() for path in class_folders_of(split).values()}
        train.files = {name: paths for name, paths in rest.items() if name not in emptied or name in named}
        train.notes.append(f"{taken:,} of the images in {train.origin} are in a list, and are not trained on.")
    splits.add("train", train)
    splits.folders.append(folder)
    splits.left_out |= {
        path: "in no class's folder" for path in found.train.all_images() if path not in splits.left_out
    }


def _add_other_folders(splits: Splits, found: SplitFolders, tree: Tree, spec: DataSpec) -> None:
    """The first folder with labels is the test split. A validation folder after it is the validation split."""
    train = splits.labelled["train"]
    names = [*train.files, *train.parents.values(), *(path[-1] for path in class_folders_of(train).values())]
    names += [top.name for split in splits.folders for top in split.folders]
    is_inner = spec.classes == "inner"
    listed = {path for split in splits.labelled.values() if split.listed for path in split.paths()}
    unlabelled = []
    for candidate in found.tests + found.validations:
        if listed and not listed.isdisjoint(candidate.all_images()):
            splits.pass_over(candidate, "that no list in use names")
            continue
        # One site alone looks like a folder that only wraps the classes.
        folder = candidate if is_inner and len(candidate.folders) == 1 else unwrapped(candidate, names)
        if not has_labels(folder, candidate, names):
            unlabelled.append(candidate)
            splits.pass_over(candidate, "which has no class folders")
            continue
        if "test" not in splits.labelled:
            role = "test"
            if candidate in found.validations:
                why = f"{unlabelled[0].path} has no labels" if unlabelled else "there is no test/"
                splits.notes.append(f"Scores are on {candidate.path}, since {why}.")
        elif candidate in found.tests or "validation" in splits.labelled:
            role = "test" if candidate in found.tests else "validation"
            splits.pass_over(candidate, f"since {splits.labelled[role].origin} is the {role} split")
            continue
        elif spec.val_share is not None or not spec.rules.uses_validation_folder:
            why = "which this run has never used" if spec.val_share is None else "because of --val-share"
            splits.pass_over(candidate, why)
            continue
        else:
            role = "validation"
        splits.pass_over(candidate, "but in no class's folder")
        splits.add(role, label_by_folders(folder, spec, train))
        splits.folders.append(folder)

    if unlabelled and "test" not in splits.labelled and not train.listed:
        flat = " and ".join(folder.path for folder in unlabelled)
        raise UserError(
            f"In {tree.root}, the images of {flat} are not in class folders, so nothing can be scored. Pass a file "
            f"with their labels to --test-list{_candidates(tree, *unlabelled)}. Or pass "
            f"--data {tree.root / train.origin}, and a fifth of the training images is held out."
        )


def has_labels(folder: Folder, split: Folder, class_names: list[str]) -> bool:
    filled = [inner.name for inner in folder.folders if inner.has_images]
    if len(filled) == 1 and not pair_names(filled, class_names):
        return filled[0].lower() not in (*_NO_CLASS, split.name.lower())
    return bool(filled)


def _candidates(tree: Tree, *folders: Folder) -> str:
    paths = dict.fromkeys(path for folder in (*folders, tree.top) for path in folder.others[:100])
    lists = [path for path in paths if looks_like_list(tree.root / path)]
    return f" (found: {listing(lists)})" if lists else ""

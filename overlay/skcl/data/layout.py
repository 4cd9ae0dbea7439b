"""The one reader of a folder: its classes, and the files of each split. It opens no image.

Every image below the folder ends either in a split or in a count of those passed over.
"""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from skcl.data.class_folders import Labelled, superclasses_of
from skcl.data.class_names import ClassName, read_class_names
from skcl.data.dataset import PassedOver
from skcl.data.headings import same_signs
from skcl.data.label_checks import check_meanings, check_names, refuse_two_spellings, refuse_unlabelled
from skcl.data.listed_files import class_folders_of
from skcl.data.lists import looks_like_list
from skcl.data.spec import DataSpec, with_full_paths
from skcl.data.split_sources import Splits, find_splits
from skcl.data.tree import SUFFIXES, Tree, as_text, describe_strays, in_order, stray_suffixes, walk
from skcl.errors import UserError, listing
from skcl.names import MAX_CLASSES, name_key, pair_names, spelling_key

_EXAMPLES = 3


@dataclass(frozen=True)
class Layout:
    """`files` has, for `train` and for `validation` and `test` if they are given, the paths of each class.

    Classes are in the order of their names, and files in that of their paths, which start from `root`.
    `groups` has the patient, animal or site of each path that has any.
    """

    root: Path
    class_names: tuple[str, ...]
    superclasses: tuple[str, ...] | None
    files: dict[str, list[list[str]]]
    passed_over: tuple[PassedOver, ...]
    notes: tuple[str, ...]
    groups: dict[str, tuple[str, ...]]


def find_layout(spec: DataSpec) -> Layout:
    spec = with_full_paths(spec)
    tree = walk(Path(spec.source), spec.rules)
    return layout_of(tree, find_splits(tree, spec), spec)


def layout_of(tree: Tree, splits: Splits, spec: DataSpec) -> Layout:
    train = splits.labelled["train"]
    _check_classes(tree, train, spec.rules.allows_empty_classes)
    if spec.rules.refuses_doubtful_data:
        refuse_unlabelled(splits.labelled, has_names=bool(spec.class_names))
        if not spec.class_names:
            refuse_two_spellings(train)
    folders = class_folders_of(train) if train.listed else {}
    names = _name_classes(splits, folders, spec)
    labels = sorted(names, key=lambda label: (name_key(names[label].name), names[label].name))

    files = {"train": [in_order(train.files[label]) for label in labels]}
    for role in ("validation", "test"):
        if role in splits.labelled:
            by_label = _as_training_classes(splits, role, names, folders, spec.rules.refuses_doubtful_data)
            if any(by_label.values()) or role == "test":
                files[role] = [in_order(by_label.get(label, [])) for label in labels]

    passed_over = _passed_over(tree, splits, files)
    notes = [*splits.notes, *map(str, passed_over), *_remarks(tree, splits, spec)]
    return Layout(
        root=tree.root,
        class_names=tuple(names[label].name for label in labels),
        superclasses=tuple(names[label].superclass for label in labels) if names[labels[0]].superclass else None,
        files=files,
        passed_over=passed_over,
        notes=tuple(dict.fromkeys(map(as_text, notes))),
        groups={path: group for split in splits.labelled.values() for path, group in split.groups.items()},
    )


def _check_classes(tree: Tree, train: Labelled, allows_empty: bool) -> None:
    if len(train.files) > MAX_CLASSES:
        raise UserError(
            f"{train.origin} in {tree.root} has {len(train.files):,} classes, and the limit is {MAX_CLASSES:,}."
        )
    empty = [label for label, paths in train.files.items() if not paths]
    if empty and not (allows_empty and len(empty) < len(train.files)):
        raise _untrained(train, empty)


def _untrained(train: Labelled, classes: list[str], hint: str = "") -> UserError:
    return UserError(
        as_text(f"No training image for these classes in {train.origin}: {listing(classes)}. ")
        + f"Add images ({', '.join(SUFFIXES)}), or remove those classes.{hint}"
    )


def _name_classes(splits: Splits, folders: dict[str, tuple[str, ...]], spec: DataSpec) -> dict[str, ClassName]:
    """The name and superclass of each label of the training split."""
    train = splits.labelled["train"]
    names = {label: ClassName(label, train.parents.get(label, "")) for label in train.files}
    is_nested = spec.classes == "leaf" and len({path[:-1] for path in folders.values()}) > 1
    parents = superclasses_of(folders) if is_nested else {}
    for label, folder in folders.items():
        names[label] = ClassName(folder[-1], names[label].superclass or parents.get(label, ""))
    if spec.class_names:
        homes, is_strict = {label: path[-1] for label, path in folders.items()}, spec.rules.refuses_doubtful_data
        given = read_class_names(Path(spec.class_names), list(names), homes, is_strict)
        if is_strict:
            check_names(spec.class_names, {label: name.name for label, name in given.items()}, train)
        uses = Counter(spelling_key(name.name) for name in given.values())
        for label, name in given.items():
            text = f"{name.name} ({label})" if uses[spelling_key(name.name)] > 1 else name.name
            names[label] = ClassName(text, name.superclass or names[label].superclass)
        if shared := [name for name, count in uses.items() if count > 1]:
            splits.notes.append(f"Several classes have these names, so each has its label added: {listing(shared)}.")
    elif any(label != name.name for label, name in names.items()):
        splits.notes.append("The labels are numbers, so classes are named for their folders. --class-names names them.")

    texts = {text for name in names.values() for text in (name.name, name.superclass)}
    if undecodable := sorted(as_text(text) for text in texts if as_text(text) != text):
        raise UserError(
            f"The names of these folders in {spec.source} are not UTF-8: {listing(undecodable)}. Rename them."
        )
    if any(name.superclass for name in names.values()):
        spellings: dict[str, str] = {}
        for label, name in sorted(names.items()):
            parent = name.superclass or name.name
            names[label] = replace(name, superclass=spellings.setdefault(spelling_key(parent), parent))
    alike = defaultdict(list)
    for name in names.values():
        alike[name_key(name.name)].append(name.name)
    if groups := [" and ".join(sorted(group)) for group in alike.values() if len(group) > 1]:
        splits.notes.append(f"These classes have nearly one name, and are kept apart: {listing(groups)}.")
    return names


def _as_training_classes(
    splits: Splits, role: str, names: dict[str, ClassName], folders: dict[str, tuple[str, ...]], is_strict: bool
) -> dict[str, list[str]]:
    """A split's files under the training split's labels. It may know a class by its label, folder or name."""
    split = splits.labelled[role]
    known_as = [{label: label for label in names}, {name.name: label for label, name in names.items()}]
    by_folder = {path[-1]: label for label, path in folders.items()}
    # Where both are numbers, the folder `1` need not hold the label 1.
    known_as.insert(len(known_as) if split.listed else 0, by_folder)
    given = {name: name for name in split.files}
    candidates = [(given, known) for known in known_as]
    if split.listed and not splits.labelled["train"].listed:
        candidates.insert(0, ({label: path[-1] for label, path in class_folders_of(split).items()}, known_as[1]))

    best: dict[str, str] = {}
    for called, known in candidates:
        pairs = pair_names(list(called.values()), list(known))
        pairs = {text: match for text, match in pairs.items() if not is_strict or same_signs(text, match)}
        best = max(best, {name: known[pairs[text]] for name, text in called.items() if text in pairs}, key=len)
    if unknown := [name for name in split.files if name not in best]:
        # A validation folder was only noticed, so it must not stop what trains without it.
        if role == "test" or split.listed:
            train = splits.labelled["train"]
            hint = " Or give --test-list, or --classes leaf." if train.listed and not split.listed else ""
            raise _untrained(train, [f"{name} (in {split.origin})" for name in unknown], hint)
        reason = f"in {split.origin}, of classes that have no training image"
        splits.left_out |= {path: reason for name in unknown for path in split.files[name]}
    if is_strict and split.listed:
        check_meanings(splits.labelled["train"], split, best)
    return {label: split.files[name] for name, label in best.items()}


def _passed_over(tree: Tree, splits: Splits, files: dict[str, list[list[str]]]) -> tuple[PassedOver, ...]:
    used = {path for classes in files.values() for paths in classes for path in paths}
    unused = [path for path in tree.top.all_images() if path not in used]
    real = {os.path.realpath(f"{tree.root}/{path}") for path in used} if unused and tree.has_links else set()
    groups = {
        "with hidden names or in hidden folders": [path for path in tree.hidden if path not in used],
        "that skcl wrote": [path for path in tree.made if path not in used],
    }
    for path in unused:
        if real and os.path.realpath(f"{tree.root}/{path}") in real:
            reason = "that are used by another path, through a link"
        else:
            reason = splits.left_out.get(path, splits.otherwise)
        groups.setdefault(reason, []).append(path)
    return tuple(
        PassedOver(as_text(reason), len(paths), tuple(map(as_text, paths[:_EXAMPLES])))
        for reason, paths in groups.items()
        if paths
    )


def _remarks(tree: Tree, splits: Splits, spec: DataSpec) -> list[str]:
    """What the user should know about files that are not images."""
    remarks = []
    classes = {top: None for split in splits.folders for top in split.folders}
    if strays := stray_suffixes(folder for top in classes for folder in top.below()):
        remarks.append(describe_strays(strays))
    given = (spec.train_list, spec.test_list, spec.val_list, spec.class_names)
    near = [path for folder in (tree.top, *tree.top.folders) if folder not in classes for path in folder.others[:100]]
    if lists := [path for path in near if str(tree.root / path) not in given and looks_like_list(tree.root / path)]:
        remarks.append(
            f"These files list images, and are not used: {listing(lists)}. "
            "--train-list, --val-list and --test-list read such files."
        )
    if tree.loops:
        remarks.append(f"These links lead to a folder that holds them, and are not followed: {listing(tree.loops)}.")
    if tree.unreadable:
        remarks.append(f"These folders cannot be opened, so their images are not used: {listing(tree.unreadable)}.")
    return remarks

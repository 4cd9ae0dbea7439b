"""From a list's rows to files: where its paths start, and what its labels are called."""

import os
import posixpath
from collections import defaultdict
from unicodedata import normalize

from skcl.data.class_folders import Labelled
from skcl.data.headings import is_number
from skcl.data.list_rows import ImageList, Row
from skcl.data.split_words import split_role
from skcl.data.tree import Tree, is_image
from skcl.errors import UserError, listing
from skcl.names import spelling_key


def label_by_list(source: ImageList, role: str, tree: Tree) -> Labelled:
    rows = source.rows_for(role)
    if not rows:
        raise UserError(f"{source.path} has no row whose split is {role}.")
    labelled = Labelled(source.path.name, {}, notes=list(source.notes), listed=True, synonyms=source.synonyms)
    first: dict[str, Row] = {}
    for row, path in zip(rows, _locate(source, rows, role, tree), strict=True):
        earlier = first.setdefault(path, row)
        if earlier.label != row.label:
            raise UserError(
                f"{source.path}, {source.unit} {earlier.line} and {source.unit} {row.line}: {row.path} has two labels, "
                f"{earlier.label} and {row.label}. Keep one."
            )
        if earlier is row:
            labelled.files.setdefault(row.label, []).append(path)
        if row.groups:
            labelled.groups[path] = labelled.groups.get(path, ()) + row.groups
        parent = labelled.parents.setdefault(row.label, row.superclass) if row.superclass else ""
        if parent != row.superclass and spelling_key(parent) != spelling_key(row.superclass):
            raise UserError(
                f"{source.path}, {source.unit} {row.line}: class {row.label} has two superclasses, {parent} and "
                f"{row.superclass}. Keep one."
            )
    if repeats := len(rows) - len(first):
        labelled.notes.append(f"{source.path.name} repeats an image in {repeats:,} of its rows. Each is used once.")
    return labelled


def class_folders_of(labelled: Labelled) -> dict[str, tuple[str, ...]]:
    """Where labels are numbers and each has a folder to itself, that folder's path for each label. Else nothing."""
    places = {label: {posixpath.dirname(path) for path in paths} for label, paths in labelled.files.items()}
    if not all(is_number(label) and len(found) == 1 for label, found in places.items()):
        return {}
    folders = {label: tuple(found.pop().split("/")) for label, found in places.items()}
    names = {parts[-1] for parts in folders.values()}
    return folders if len(names) == len(folders) and "" not in names else {}


def _locate(source: ImageList, rows: list[Row], role: str, tree: Tree) -> list[str]:
    """Each row's file: relative to the root, or absolute if it lies outside. All paths start from one folder.

    Failing that, bare names are looked for in every folder.
    """
    root = f"{tree.root}/"
    paths = [posixpath.normpath(row.path.replace("\\", "/")) for row in rows]
    present = set(tree.top.all_images())
    # Kaggle's tables often give an image's name without its suffix.
    by_stem = defaultdict(list)
    if not all(map(is_image, paths)):
        for path in present:
            by_stem[path.rpartition(".")[0]].append(path)

    # macOS may store an accent apart from its letter, in the list or on the disk.
    by_accents = {normalize("NFC", path): path for path in present if not path.isascii()}

    def find(start: str, path: str) -> str | None:
        # Places365's own lists begin every path with a slash.
        for whole in dict.fromkeys((posixpath.join(root, start, path), posixpath.join(root, start, path.lstrip("/")))):
            inside = posixpath.normpath(whole).removeprefix(root)
            if inside in present or os.path.isfile(whole):  # noqa: PTH113
                return inside
            if same := by_accents.get(normalize("NFC", inside)):
                return same
            if len(by_stem.get(inside, ())) == 1:
                return by_stem[inside][0]
        return None

    def missing(start: str) -> list[Row]:
        return [row for row, path in zip(rows, paths, strict=True) if not find(start, path)]

    beside = f"{source.path.parent}/".removeprefix(root)
    probes = paths[:: max(1, len(paths) // 3)]
    starts = [start for start in dict.fromkeys(("", beside)) if any(find(start, path) for path in probes)]
    if not starts:
        starts = [folder.path for folder in tree.top.below() if any(find(folder.path, path) for path in probes)]
        starts = [start for start in starts if not missing(start)] or starts[:1]
        # `train/1.jpg` and `test/1.jpg` may both exist, and then the folder's name must tell.
        named = [start for start in starts if role in map(split_role, start.split("/"))]
        starts = [start for start in starts if beside and start.startswith(beside)] or named or starts
        if len(starts) > 1:
            raise UserError(
                f"The paths in {source.path} fit several folders of {tree.root}: {listing(starts)}. "
                "Begin each path with its folder."
            )
    for start in starts:
        found = [find(start, path) for path in paths]
        if None not in found:
            return [path for path in found if path]
    by_name = _by_name(source, rows, paths, present)
    if all(by_name):
        return by_name
    lost = missing(starts[0]) if starts else rows
    if sum(map(bool, by_name)) > len(rows) - len(lost):
        starts, lost = [], [row for row, path in zip(rows, by_name, strict=True) if not path]
    raise UserError(
        f"{source.path} lists {len(lost):,} of {len(rows):,} images that are not in {tree.root / ''.join(starts[:1])}: "
        f"{listing((f'{row.path} ({source.unit} {row.line})' for row in lost), 3)}. "
        "Pass the folder that the paths start from to --data, or remove those rows."
    )


def _by_name(source: ImageList, rows: list[Row], names: list[str], present: set[str]) -> list[str]:
    """The one file that has each name, with or without its suffix. Empty where there is none."""
    files = defaultdict(list)
    for path in sorted(present):
        name = normalize("NFC", posixpath.basename(path))
        files[name].append(path)
        files[name.rpartition(".")[0]].append(path)
    found = [files.get(normalize("NFC", name), [""]) for name in names]
    # A training image that is missing must not be found among the test images.
    folders = {posixpath.dirname(path) for paths in found for path in paths if path}
    if len({frozenset(map(split_role, folder.split("/"))) - {None} for folder in folders}) > 1:
        return [""] * len(rows)
    for row, paths in zip(rows, found, strict=True):
        if len(paths) > 1:
            raise UserError(
                f"{source.path}, {source.unit} {row.line}: {row.path} could be any of {listing(paths, 3)}. "
                "Begin each path with its folder, or remove the other files."
            )
    return [paths[0] for paths in found]

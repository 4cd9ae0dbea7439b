"""The labelled images on which a trained model is to be scored. Nothing is held out, and one class is enough."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skcl.data.array_source import read_arrays
from skcl.data.class_folders import Labelled, label_by_folders
from skcl.data.columns import by_column
from skcl.data.dataset import SourceImages
from skcl.data.folder import read_layout
from skcl.data.grouping import grouped
from skcl.data.layout import Layout, layout_of
from skcl.data.listed_files import label_by_list
from skcl.data.lists import read_list
from skcl.data.loading import built_in_source, resolve
from skcl.data.pictures import Decoding
from skcl.data.spec import DataSpec, check_spec, option, with_full_paths
from skcl.data.split_folders import find_split_folders, refuse_doubtful_classes, unwrapped
from skcl.data.split_sources import Splits, find_splits, has_labels
from skcl.data.tree import SUFFIXES, Tree, as_text, walk
from skcl.errors import UserError

_FOR_TRAINING = ("imbalance", "max_per_class", "val_share")


def read_scored_images(spec: DataSpec, decoding: Decoding, class_names: Sequence[str]) -> SourceImages:
    """The data's test images, or else their validation images, or else all of them, as the result's `train`.

    `decoding` and `class_names` are the model's. The labels are still those of the data's own classes.
    """
    check_spec(spec)
    if spec.image_size not in (None, decoding.size):
        raise UserError(f"The model resizes every image to {decoding.size} pixels. Leave out --image-size.")
    if spec.arrays:
        resolve(spec)
        images = read_arrays(spec.arrays, decoding)
    elif source := built_in_source(spec):
        resolve(spec)
        images = source.load()
    else:
        images = read_layout(_scored_layout(with_full_paths(spec), class_names), decoding, decoding.pixel_max)
    split = grouped({"scored": images.test or images.train})["scored"]
    unused = [option(name) for name in _FOR_TRAINING if getattr(spec, name) is not None]
    notes = (*images.notes, *(f"{name} is for training images, and changes nothing here." for name in unused))
    return replace(images, train=split, test=None, validation=None, notes=notes)


def _scored_layout(spec: DataSpec, class_names: Sequence[str]) -> Layout:
    tree = walk(Path(spec.source), spec.rules)
    if spec.train_list:
        # Its labels may be numbers that only the training rows explain, so it is read as for training.
        splits = find_splits(tree, spec)
        layout, role = layout_of(tree, splits, spec), "test" if "test" in splits.labelled else "train"
        others = [f"Only the test images are scored, from {splits.labelled[role].origin}."] * (role == "test")
        return replace(layout, files={"train": layout.files[role]}, notes=(*layout.notes, *others))
    splits = Splits()
    if path := spec.test_list or spec.val_list:
        table = read_list(Path(path), by_column(spec.column), is_first=True)
        splits.add("train", label_by_list(table, "test" if spec.test_list else "validation", tree))
        splits.otherwise = f"that {Path(path).name} does not name for scoring"
    else:
        _add_folder(splits, tree, spec, class_names)
    return layout_of(tree, splits, spec)


def _add_folder(splits: Splits, tree: Tree, spec: DataSpec, class_names: Sequence[str]) -> None:
    known = Labelled("", {name: [] for name in class_names})
    # A model may have a class that is called `test` or `train`.
    if spec.layout == "auto" and any(folder.images and folder.name in known.files for folder in tree.top.folders):
        candidates = [tree.top]
    else:
        found = find_split_folders(tree, spec)
        candidates = [*found.tests, *found.validations] or [found.train or tree.top]
    for candidate in candidates:
        folder = unwrapped(candidate, list(class_names))
        labelled = label_by_folders(folder, spec, known if spec.classes == "leaf" else None)
        labelled.files = {name: paths for name, paths in labelled.files.items() if paths}
        if labelled.files and has_labels(folder, candidate, list(class_names)):
            break
    else:
        raise UserError(
            as_text(f"{tree.root / candidates[0].path} has no labelled images ({', '.join(SUFFIXES)}). ")
            + "Put each class's in a folder of its name, or pass a file with their labels to --test-list. "
            "`skcl predict` classifies images without labels."
        )
    if not labelled.files.keys() & known.files.keys():
        refuse_doubtful_classes(tree, folder, spec)
    splits.add("train", labelled)
    splits.folders.append(folder)
    splits.otherwise = f"outside {folder.path}, which is what is scored"

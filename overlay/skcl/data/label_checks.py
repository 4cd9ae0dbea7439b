"""Checking that a label means one class in every split, against whatever else is known of the images."""

import posixpath
from collections import Counter
from collections.abc import Mapping

from skcl.data.class_folders import Labelled
from skcl.errors import UserError, listing
from skcl.names import doubled, spelling_key

# What programs write where a label is missing.
_NO_LABEL = ("-1", "?", "nan", "NaN", "NA", "N/A", "#N/A", "<NA>", "null", "NULL", "Unlabeled", "unlabeled")
# So many test images with one label are a competition's form, to be filled in.
_MANY = 10


def refuse_unlabelled(splits: Mapping[str, Labelled], has_names: bool) -> None:
    """A mark for no label is a class only if `--class-names` names it, if a folder does, or beside 1 alone."""
    train = splits["train"]
    are_classes = has_names or not train.listed or set(train.files) == {"-1", "1"}
    for role, split in splits.items():
        if not split.listed:
            continue
        marks = [label for label in split.files if label in _NO_LABEL and not (are_classes and label in train.files)]
        if role != "train" and len(split.files) == 1:
            ((label, paths),) = split.files.items()
            if label in _NO_LABEL or len(paths) >= _MANY:
                raise UserError(
                    f"{split.origin} gives every {role} image the label {label}, so they are unlabelled and cannot be "
                    "scored. Give their true labels, or leave them out. `skcl predict` classifies such images."
                )
        if marks:
            paths = split.files[marks[0]]
            raise UserError(
                f"{split.origin} has the label {marks[0]} for {len(paths):,} of its images, such as {paths[0]}. That "
                "marks them as unlabelled: remove those rows. If it is a class, name it with --class-names."
            )


def refuse_two_spellings(split: Labelled) -> None:
    """`cat` and `Cat` in one list are more likely a slip than two classes."""
    if split.listed and (twice := doubled(label.rstrip(".") or label for label in split.files)):
        raise UserError(
            f"{split.origin} spells a label in several ways: {listing(twice)}. Spell each class in one way. "
            "If they are different classes, name them with --class-names."
        )


def check_meanings(train: Labelled, split: Labelled, classes: Mapping[str, str]) -> None:
    """`classes` has the training label that each label of `split` was matched with."""
    for heading in train.synonyms.keys() & split.synonyms.keys():
        for label, trained in classes.items():
            here, there = split.synonyms[heading][label], train.synonyms[heading][trained]
            if spelling_key(here) != spelling_key(there):
                raise _two_meanings(train, split, label, f"is {here}", f"it is {there}")
    homes = _homes(train)
    owners = {home: label for label, home in homes.items()}
    for label, home in _homes(split).items():
        if label in classes and owners.get(home, classes[label]) != classes[label]:
            raise _two_meanings(train, split, label, f"has the folder {home}", f"that is the label {owners[home]}")


def check_names(source: str, given: Mapping[str, str], train: Labelled) -> None:
    """Refuse names that are those of the classes' own folders, in another order."""
    owners = {spelling_key(home): label for label, home in _homes(train).items() if not home.isdecimal()}
    for label, name in given.items():
        if (owner := owners.get(spelling_key(name), label)) != label and spelling_key(given[owner]) != spelling_key(
            name
        ):
            raise UserError(
                f"{source} calls the label {label} {name}, but the images in the folder {name} have the label {owner}. "
                "Mend its order, or leave out --class-names."
            )


def _homes(split: Labelled) -> dict[str, str]:
    """The name of the folder that holds most images of each label, where no other label has it too."""
    homes, sizes = {}, Counter[str]()
    for label, paths in split.files.items():
        counts = Counter(posixpath.basename(posixpath.dirname(path)) for path in paths)
        sizes.update(counts)
        if 2 * max(counts.values(), default=0) > len(paths):
            homes[label] = counts.most_common(1)[0]
    found = {label: home for label, (home, count) in homes.items() if 2 * count > sizes[home]}
    # In one flat folder, the largest class has most of the images by chance.
    return found if len(found) > 1 and 2 * len(found) > len(split.files) else {}


def _two_meanings(train: Labelled, split: Labelled, label: str, here: str, there: str) -> UserError:
    return UserError(
        f"In {split.origin} the label {label} {here}, but in {train.origin} {there}. "
        "A label must mean one class in every split. Number the classes alike, or label them by name."
    )

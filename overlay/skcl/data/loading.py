"""From what the user names to a `Dataset`: the table of sources, and what is done to the images of any."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skcl.data.array_source import read_arrays
from skcl.data.cifar import CIFAR, TEST_IMAGES, download_cifar
from skcl.data.columns import by_column
from skcl.data.dataset import Dataset, SourceImages, Split
from skcl.data.digits import DIGIT_SIZE, load_digits
from skcl.data.folder import read_folder
from skcl.data.grouping import grouped
from skcl.data.held_out import held_out
from skcl.data.longtail import draw_subset, long_tail_counts
from skcl.data.rgb import WHITE_OF_16_BITS
from skcl.data.rules import Rules
from skcl.data.spec import IMAGE_SIZES, DataSpec, check_spec, with_full_paths
from skcl.errors import UserError, listing
from skcl.names import name_key

HELD_OUT_SHARE = 0.2
CIFAR_SIZE = 32
CIFAR_IMBALANCES = (100, 50, 10)
DIGITS_IMBALANCE = 10
# The name of each standard cut, with its data set and imbalance.
BENCHMARKS = {
    f"{family}-lt" + ("" if imbalance == CIFAR_IMBALANCES[0] else f"-imb{imbalance}"): (family, imbalance)
    for family in CIFAR
    for imbalance in CIFAR_IMBALANCES
}


@dataclass(frozen=True)
class Source:
    """Data that go by a name. `size` is the side of its images, and `imbalance` its default cut."""

    family: str
    size: int
    imbalance: float
    load: Callable[[], SourceImages]


# Any other --data is a folder.
SOURCES = {
    "cifar100-lt": Source("cifar100", CIFAR_SIZE, CIFAR_IMBALANCES[0], lambda: download_cifar("cifar100")),
    "cifar10-lt": Source("cifar10", CIFAR_SIZE, CIFAR_IMBALANCES[0], lambda: download_cifar("cifar10")),
    "digits-lt": Source("digits", DIGIT_SIZE, DIGITS_IMBALANCE, load_digits),
}
BUILT_IN = {name: source.family for name, source in SOURCES.items()}


def load_dataset(spec: DataSpec, needs_test: bool = True) -> Dataset:
    """Read the source, hold out validation images if asked, and then cut the tail of the rest.

    A source without a test split gives up a fifth of its images for one, or has an empty one unless it `needs_test`.
    """
    if spec.for_trials:
        return _for_trials(replace(spec, for_trials=False))
    spec = resolve(spec)
    source, size = None if spec.arrays else SOURCES.get(spec.source), spec.image_size or CIFAR_SIZE
    if spec.arrays:
        images = read_arrays(spec.arrays, spec.rules.decoding(size, spec.pixel_max))
    else:
        images = source.load() if source else read_folder(spec, size)
    if images.has_16_bits and not spec.pixel_max:
        # Their range is now known, so the model will not refuse a single dark image.
        spec = replace(spec, pixel_max=WHITE_OF_16_BITS)
    given = {"train": images.train, "validation": images.validation, "test": images.test}
    splits = grouped({role: split for role, split in given.items() if split is not None})
    uncut, test, validation, notes = splits["train"], splits.get("test"), splits.get("validation"), images.notes
    family = source.family if source else family_of(images.class_names)
    has_standard_test = test is not None and bool(source or (family and len(test) == TEST_IMAGES))
    if test is None and not needs_test:
        test = uncut.take(np.arange(0))
    elif test is None:
        uncut, test = _hold_out(uncut, HELD_OUT_SHARE, spec.rules)
        notes = (f"No test split: {len(test):,} images, a fixed fifth of each class, are held out.", *notes)
    if len(test) < 2 and needs_test:
        raise UserError(f"{spec.source} gives {len(test)} test images, and two are the least. {_too_few(uncut)}")
    if empty := np.setdiff1d(np.arange(len(images.class_names)), uncut.labels).tolist():
        names = listing(images.class_names[label] for label in empty)
        if not spec.rules.allows_empty_classes or spec.is_cut:
            raise UserError(f"No training image for these classes: {names}. Add images, or remove those classes.")
        notes += (f"No training image, so known by their text alone: {names}.",)
    if len(test) and (untested := np.setdiff1d(np.arange(len(images.class_names)), test.labels).tolist()):
        names = listing(images.class_names[label] for label in untested)
        notes += (f"No test image, so left out of the scores: {names}.",)
    if spec.val_share:
        # Before the cut, so that they are the same for every subset seed and cost the tail nothing.
        uncut, validation = _hold_out(uncut, spec.val_share, spec.rules)
        if not len(validation):
            raise UserError(f"--val-share can hold out nothing, since every class keeps an image. {_too_few(uncut)}")
        notes += (f"{len(validation):,} training images are held out for validation.",)
    if (images.test is None or spec.val_share) and not spec.rules.hold_out and (copied := _copied(splits["train"])):
        notes += (f"{copied:,} images have a copy or near-copy, and stay with it when images are held out.",)
    train = _cut(uncut, spec, images.class_names) if spec.is_cut else uncut
    if len(train) < len(uncut) and not source:
        notes += (f"The cut leaves out {len(uncut) - len(train):,} of {len(uncut):,} training images.",)
    dataset = Dataset(
        name="",
        family=family,
        spec=spec,
        class_names=images.class_names,
        train=train,
        uncut=uncut,
        test=replace(test, groups=None) if has_standard_test else test,
        notes=notes,
        validation=validation,
        superclasses=images.superclasses,
        doubts=images.doubts,
        passed_over=images.passed_over,
        has_standard_test=has_standard_test,
    )
    return replace(dataset, name=_name(dataset))


def _for_trials(spec: DataSpec) -> Dataset:
    """With the validation images in the place of the test images. If there are none, a fifth is held out."""
    if (whole := load_dataset(spec)).validation is None:
        whole = load_dataset(replace(spec, val_share=HELD_OUT_SHARE))
    assert whole.validation is not None
    if len(whole.validation) < 2:
        raise UserError(f"{spec.source} has one validation image, and tuning needs more. Add --val-share 0.2.")
    spec = replace(whole.spec, for_trials=True)
    name = f"{whole.name}-trials"
    return replace(whole, name=name, spec=spec, test=whole.validation, validation=None, has_standard_test=False)


def built_in_source(spec: DataSpec) -> Source | None:
    """A bare built-in name is the download, unless a folder of that name is right here."""
    return None if spec.arrays or Path(spec.source).expanduser().is_dir() else SOURCES.get(spec.source.lower())


def resolve(spec: DataSpec) -> DataSpec:
    """Checked, with its source's defaults and full paths. It reads no image."""
    check_spec(spec)
    if spec.arrays:
        if options := [name for name in spec.file_options() if name != "--pixel-max"]:
            raise UserError(f"{options[0]} is for a folder of images, and the data are arrays.")
        side = min(max(spec.arrays.side or CIFAR_SIZE, IMAGE_SIZES[0]), IMAGE_SIZES[-1])
        return replace(spec, source=spec.arrays.name, image_size=spec.image_size or side)
    if source := built_in_source(spec):
        name = spec.source.lower()
        if spec.image_size not in (None, source.size):
            raise UserError(f"{name} has {source.size}×{source.size} images; --image-size is for folders.")
        if options := spec.file_options():
            raise UserError(f"{options[0]} is for a folder of images, and the data are {name}. Add --data FOLDER.")
        return replace(spec, source=name, imbalance=spec.imbalance or source.imbalance, image_size=source.size)
    if not Path(spec.source).expanduser().exists():
        raise UserError(f"--data {spec.source}: no such folder. Give an image folder, or one of: {listing(SOURCES)}.")
    return replace(with_full_paths(spec), image_size=spec.image_size or CIFAR_SIZE)


def family_of(class_names: tuple[str, ...]) -> str | None:
    """The CIFAR data set that has exactly these classes. Folders named 0 to 9 need not hold digits."""
    keys = set(map(name_key, class_names))
    return next((name for name, known in CIFAR.items() if keys == set(map(name_key, known.class_names))), None)


def _hold_out(images: Split, share: float, rules: Rules) -> tuple[Split, Split]:
    """The rest, and `share` of each class."""
    if rules.hold_out:
        chosen = rules.hold_out(images.labels, images.digests, share)
    else:
        chosen = held_out(images.labels, images.identities, images.groups, share)
    return images.take(np.flatnonzero(~chosen)), images.take(np.flatnonzero(chosen))


def _copied(images: Split) -> int:
    assert images.copy_sets is not None
    sizes = np.bincount(images.copy_sets)
    return int(sizes[sizes > 1].sum())


def _too_few(images: Split) -> str:
    """The remedy when too little can be held out."""
    if images.groups is None or (groups := len(np.unique(images.groups))) == len(images):
        return "Add images."
    return (
        f"The {len(images):,} training images are {groups:,} groups or sets of copies, and none may be divided. "
        "Add images of other groups, or give the splits yourself. If a table's column was wrongly taken for groups, "
        "pass `--column group=` to use none."
    )


def _cut(uncut: Split, spec: DataSpec, class_names: tuple[str, ...]) -> Split:
    counts = long_tail_counts(np.bincount(uncut.labels), spec.imbalance or 1, spec.max_per_class)
    if not counts.all():
        emptied = (class_names[label] for label in np.flatnonzero(counts == 0))
        raise UserError(
            f"Imbalance {spec.imbalance:g} leaves no training image for: {listing(emptied)}. "
            f"The largest class has {counts.max()} images, so ask for less than that."
        )
    return uncut.take(draw_subset(uncut.labels, counts, spec.subset_seed))


def _name(dataset: Dataset) -> str:
    """A benchmark's name is given only to data with its classes, counts and image size."""
    for name, (family, imbalance) in BENCHMARKS.items():
        if (dataset.family, len(dataset.test), dataset.image_size) == (family, TEST_IMAGES, CIFAR_SIZE):
            balanced = np.full(len(dataset.class_names), CIFAR[family].train_per_class)
            if np.array_equal(dataset.class_counts, long_tail_counts(balanced, imbalance)):
                return name
    # Other training images get another name, and so another folder for their runs.
    spec, source = dataset.spec, None if dataset.spec.arrays else SOURCES.get(dataset.spec.source)
    usual_cut = source.imbalance if source and source.family not in CIFAR else None
    parts = [
        Path(spec.source).name,
        spec.train_list and Path(spec.train_list).stem,
        *(_plain(by_column(spec.column).get("label")), _plain(spec.subfolder)),
        spec.classes != "top" and spec.classes,
        spec.val_share and f"val{spec.val_share:g}",
        spec.max_per_class and f"max{spec.max_per_class}",
        spec.imbalance not in (None, usual_cut) and f"imb{spec.imbalance:g}",
    ]
    name = "-".join(str(part) for part in parts if part)
    return f"{name}-custom" if name.lower() in BENCHMARKS else name


def _plain(text: str | None) -> str:
    """As part of a folder's name."""
    return re.sub(r"\W+", "_", text or "")[:30]

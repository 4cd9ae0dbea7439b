"""From what the user names to a `Dataset`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from skcl.data.cifar import CIFAR, TEST_IMAGES, download_cifar
from skcl.data.dataset import Dataset, DataSpec, Images
from skcl.data.digits import DIGIT_SIZE, load_digits
from skcl.data.folder import read_folder
from skcl.data.longtail import draw_subset, long_tail_counts
from skcl.errors import UserError, listing
from skcl.names import name_key

CIFAR_SIZE = 32
CIFAR_IMBALANCES = (100, 50, 10)
BUILT_IN = {"cifar100-lt": "cifar100", "cifar10-lt": "cifar10", "digits-lt": "digits"}
DIGITS_IMBALANCE = 10
# The name of each standard cut, with its data set and imbalance.
BENCHMARKS = {
    f"{family}-lt" + ("" if imbalance == CIFAR_IMBALANCES[0] else f"-imb{imbalance}"): (family, imbalance)
    for family in CIFAR
    for imbalance in CIFAR_IMBALANCES
}
IMAGE_SIZES = range(8, 513)


def load_dataset(spec: DataSpec) -> Dataset:
    """Read the source, and cut its tail if that is asked for or the source's default."""
    if spec.imbalance is not None and not 1 <= spec.imbalance < float("inf"):
        raise UserError(f"--imbalance is the largest class over the smallest, so 1 or more; got {spec.imbalance}.")
    spec, images = _read_source(spec)
    train = images.train
    if spec.imbalance is not None:
        counts = long_tail_counts(np.bincount(train.labels), spec.imbalance)
        if not counts.all():
            emptied = (images.class_names[label] for label in np.flatnonzero(counts == 0))
            raise UserError(
                f"Imbalance {spec.imbalance:g} leaves no training image for: {listing(emptied)}. "
                f"The largest class has {counts.max()} images, so ask for less than that."
            )
        train = train.take(draw_subset(train.labels, counts, spec.subset_seed))
    dataset = Dataset(
        name="",
        family=BUILT_IN.get(spec.source) or family_of(images.class_names),
        spec=spec,
        class_names=images.class_names,
        train=train,
        uncut=images.train,
        test=images.test,
        notes=images.notes,
    )
    return replace(dataset, name=_name(dataset))


def family_of(class_names: tuple[str, ...]) -> str | None:
    """The CIFAR data set that has exactly these classes. Folders named 0 to 9 need not hold digits."""
    keys = set(map(name_key, class_names))
    return next((name for name, known in CIFAR.items() if keys == set(map(name_key, known.class_names))), None)


def _read_source(spec: DataSpec) -> tuple[DataSpec, Images]:
    folder = Path(spec.source).expanduser()
    # A bare built-in name is the download unless a folder of that name is right here.
    if spec.source.lower() in BUILT_IN and not folder.is_dir():
        source = spec.source.lower()
        is_cifar = BUILT_IN[source] in CIFAR
        size, imbalance = (CIFAR_SIZE, CIFAR_IMBALANCES[0]) if is_cifar else (DIGIT_SIZE, DIGITS_IMBALANCE)
        if spec.image_size not in (None, size):
            raise UserError(f"{source} has {size}×{size} images; --image-size is for folders.")
        resolved = replace(spec, source=source, imbalance=spec.imbalance or imbalance, image_size=size)
        return resolved, download_cifar(BUILT_IN[source]) if is_cifar else load_digits()
    if folder.is_file():
        raise UserError(f"{folder} is a file. If it is an archive, unpack it and pass the folder to --data.")
    if not folder.is_dir():
        raise UserError(f"--data {spec.source}: no such folder. Give an image folder, or one of: {listing(BUILT_IN)}.")
    size = CIFAR_SIZE if spec.image_size is None else spec.image_size
    if size not in IMAGE_SIZES:
        raise UserError(f"--image-size must be from {IMAGE_SIZES[0]} to {IMAGE_SIZES[-1]}; got {size}.")
    folder = folder.resolve()
    return replace(spec, source=str(folder), image_size=size), read_folder(folder, size)


def _name(dataset: Dataset) -> str:
    """A benchmark's name is given only to data with its classes, counts and image size."""
    for name, (family, imbalance) in BENCHMARKS.items():
        if (dataset.family, len(dataset.test), dataset.image_size) == (family, TEST_IMAGES, CIFAR_SIZE):
            balanced = np.full(len(dataset.class_names), CIFAR[family].train_per_class)
            if np.array_equal(dataset.class_counts, long_tail_counts(balanced, imbalance)):
                return name
    name = Path(dataset.spec.source).name
    if dataset.spec.imbalance not in (None, DIGITS_IMBALANCE if dataset.family == "digits" else None):
        name += f"-imb{dataset.spec.imbalance:g}"
    return f"{name}-custom" if name.lower() in BENCHMARKS else name

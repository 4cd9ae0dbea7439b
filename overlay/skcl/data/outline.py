"""CIFAR's classes and counts without its pixels: enough to check and list a study with no download."""

from dataclasses import dataclass

import numpy as np

from skcl.data.cifar import CIFAR, TEST_IMAGES
from skcl.data.copies import Copies
from skcl.data.dataset import Dataset, DataSpec, Split
from skcl.data.loading import CIFAR_SIZE, built_in_source, load_dataset, resolve
from skcl.data.longtail import long_tail_counts


@dataclass(frozen=True, eq=False)
class Outline(Dataset):
    """Its images are blank, so it is never trained on and has no copies. Its fingerprint can only be given to it."""

    fingerprint: str = ""
    overlaps: tuple[Copies, ...] = ()


def outline(spec: DataSpec) -> Outline | None:
    """None for data that need no download, and where the counts are not those of the plain cut."""
    source = built_in_source(spec)
    if not source or source.family not in CIFAR or spec.val_share or spec.for_trials or spec.max_per_class is not None:
        return None
    spec, family = resolve(spec), source.family
    imbalance = spec.imbalance or source.imbalance
    names = CIFAR[family].class_names
    uncut = np.full(len(names), CIFAR[family].train_per_class)
    return Outline(
        name=spec.source if imbalance == source.imbalance else f"{spec.source}-imb{imbalance:g}",
        family=family,
        spec=spec,
        class_names=names,
        train=_blank(long_tail_counts(uncut, imbalance)),
        uncut=_blank(uncut),
        test=_blank(np.full(len(names), TEST_IMAGES // len(names))),
        has_standard_test=True,
    )


def outline_or_dataset(spec: DataSpec) -> Dataset:
    return outline(spec) or load_dataset(spec)


def _blank(counts: np.ndarray) -> Split:
    labels = np.repeat(np.arange(len(counts)), counts)
    return Split(np.broadcast_to(np.uint8(0), (len(labels), CIFAR_SIZE, CIFAR_SIZE, 3)), labels)

"""CIFAR's classes and counts without its pixels: enough to check and list a study with no download."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skcl.data.cifar import CIFAR, TEST_IMAGES
from skcl.data.dataset import Dataset, DataSpec, Split
from skcl.data.loading import BUILT_IN, CIFAR_IMBALANCES, CIFAR_SIZE
from skcl.data.longtail import long_tail_counts


@dataclass(frozen=True, eq=False)
class Outline(Dataset):
    """Its images are blank, so it is never trained on, and its fingerprint can only be given to it."""

    fingerprint: str = ""


def outline(spec: DataSpec) -> Outline | None:
    """None where loading needs no download: for other data, and for a request that it refuses at once."""
    source = spec.source.lower()
    family = BUILT_IN.get(source, "")
    if family not in CIFAR or Path(spec.source).is_dir():
        return None
    imbalance = CIFAR_IMBALANCES[0] if spec.imbalance is None else spec.imbalance
    if not 1 <= imbalance < math.inf or spec.image_size not in (None, CIFAR_SIZE):
        return None
    names = CIFAR[family].class_names
    uncut = np.full(len(names), CIFAR[family].train_per_class)
    return Outline(
        name=source if imbalance == CIFAR_IMBALANCES[0] else f"{source}-imb{imbalance:g}",
        family=family,
        spec=replace(spec, source=source, imbalance=imbalance, image_size=CIFAR_SIZE),
        class_names=names,
        train=_blank(long_tail_counts(uncut, imbalance)),
        uncut=_blank(uncut),
        test=_blank(np.full(len(names), TEST_IMAGES // len(names))),
    )


def _blank(counts: np.ndarray) -> Split:
    labels = np.repeat(np.arange(len(counts)), counts)
    return Split(np.broadcast_to(np.uint8(0), (len(labels), CIFAR_SIZE, CIFAR_SIZE, 3)), labels)

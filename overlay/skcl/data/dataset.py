"""A data set in memory, as both engines receive it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skcl.names import name_key


@dataclass(frozen=True, eq=False)
class Split:
    """`images` is uint8 [N, S, S, 3]; `labels` is int64 [N]."""

    images: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: np.ndarray) -> "Split":
        return Split(self.images[indices], self.labels[indices])

    @cached_property
    def digests(self) -> np.ndarray:
        """Each image's identity, whatever its file name or position: uint64 [N], from its pixels."""
        hashes = (hashlib.sha256(image.tobytes()).digest()[:8] for image in self.images)
        return np.frombuffer(b"".join(hashes), dtype="<u8")


@dataclass(frozen=True, eq=False)
class Images:
    """What a source provides, before any cut."""

    class_names: tuple[str, ...]
    train: Split
    test: Split
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class DataSpec:
    """Which data to load.

    `source` is a built-in name or a folder. `imbalance` is the cut that was asked for; without one, a
    built-in source takes its default and a folder is used as it is.
    """

    source: str = "cifar100-lt"
    imbalance: float | None = None
    subset_seed: int = 10
    image_size: int | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """`train` is the long-tailed training set, and `uncut` is what it was drawn from.

    `family` is the known data set whose class names these are, if any. `spec` is resolved: loading it
    again from any directory gives the same images.
    """

    name: str
    family: str | None
    spec: DataSpec
    class_names: tuple[str, ...]
    train: Split
    uncut: Split
    test: Split
    notes: tuple[str, ...] = ()

    @property
    def image_size(self) -> int:
        return int(self.train.images.shape[1])

    @cached_property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.train.labels, minlength=len(self.class_names))

    @property
    def imbalance(self) -> float:
        return float(self.class_counts.max() / self.class_counts.min())

    @cached_property
    def in_half_b(self) -> np.ndarray:
        """bool [N]: the test images that decisions may use. The others, half A, are held out.

        Each class is dealt out alternately in the order of its images' digests, so the halves depend
        on no seed and no file name, and a folder has the same ones as the download.
        """
        order = np.lexsort((self.test.digests, self.test.labels))
        in_half_b = np.zeros(len(order), dtype=bool)
        in_half_b[order[1::2]] = True
        return in_half_b

    @cached_property
    def fingerprint(self) -> str:
        """Covers the classes and every image with its label, in order, since order decides the batches."""
        digest = hashlib.sha256("\n".join(map(name_key, self.class_names)).encode())
        for split in (self.train, self.test):
            digest.update(split.labels.astype("<i8").tobytes() + split.digests.tobytes())
        return digest.hexdigest()[:16]

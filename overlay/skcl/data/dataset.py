"""A data set, as both engines receive it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skcl.data.copies import BenchmarkCopies, Copies, SharedGroups, find_overlaps, label_conflicts
from skcl.data.held_out import half_b
from skcl.data.spec import DataSpec
from skcl.data.split import Split
from skcl.errors import listing
from skcl.names import name_key

__all__ = ["DataSpec", "Dataset", "PassedOver", "SourceImages", "Split"]


@dataclass(frozen=True, eq=False)
class SourceImages:
    """What a source provides, before anything is held out or cut. `Dataset` describes the fields."""

    class_names: tuple[str, ...]
    train: Split
    test: Split | None
    notes: tuple[str, ...] = ()
    validation: Split | None = None
    superclasses: tuple[str, ...] | None = None
    doubts: tuple[str, ...] = ()
    passed_over: tuple["PassedOver", ...] = ()
    has_16_bits: bool = False


@dataclass(frozen=True)
class PassedOver:
    """Image files in the data's folder that no split uses. `reason` completes "passed over 3 images ..."."""

    reason: str
    images: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        noun = "image" if self.images == 1 else "images"
        return f"Passed over {self.images:,} {noun} {self.reason}. For example: {listing(self.examples)}."


@dataclass(frozen=True, eq=False)
class Dataset:
    """`train` is the long-tailed training set, and `uncut` is what it was drawn from.

    `family` is the known data set whose class names these are, if any. `spec` is resolved: loading it
    again from any directory gives the same images. `superclasses` has one name for each class, if the data give any.

    `notes` say how the data were read, and include a sentence for each of `passed_over`. `doubts` are the ways in
    which they may have been misread. `has_standard_test` says that the test set is a benchmark's, whose halves and
    intervals stay as everyone has them, whatever copies it holds.
    """

    name: str
    family: str | None
    spec: DataSpec
    class_names: tuple[str, ...]
    train: Split
    uncut: Split
    test: Split
    notes: tuple[str, ...] = ()
    validation: Split | None = None
    superclasses: tuple[str, ...] | None = None
    doubts: tuple[str, ...] = ()
    passed_over: tuple[PassedOver, ...] = ()
    has_standard_test: bool = False

    @property
    def splits(self) -> dict[str, Split]:
        """`train`, `validation` if there is one, and `test`."""
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return {role: split for role, split in splits.items() if split is not None}

    @cached_property
    def overlaps(self) -> tuple[Copies, ...]:
        """The copies and groups that are in two splits. They follow `train` when a seed draws its own cut."""
        decides_on_halves = self.validation is None and not self.has_standard_test
        found = find_overlaps(self.splits, self.in_half_b if decides_on_halves else None)
        known = ("test", "train") if self.has_standard_test else None
        return tuple(BenchmarkCopies(**vars(one)) if (one.split, one.of) == known else one for one in found)

    @property
    def copies(self) -> tuple[Copies, ...]:
        return tuple(overlap for overlap in self.overlaps if not isinstance(overlap, SharedGroups))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """The reasons to doubt a score on these data. They stay with a run."""
        conflicts = [] if self.has_standard_test else label_conflicts(self.splits, self.class_names)
        return (*self.doubts, *map(str, self.overlaps), *conflicts)

    @property
    def image_size(self) -> int:
        return self.train.size

    @cached_property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.train.labels, minlength=len(self.class_names))

    @property
    def imbalance(self) -> float:
        return float(self.class_counts.max() / self.class_counts[self.class_counts > 0].min())

    @cached_property
    def in_half_b(self) -> np.ndarray:
        """bool [N]: the test images that decisions may use. The others, half A, are held out.

        The halves depend on no seed, file name or image size, so a folder has the same ones as the download.
        """
        test = self.test
        if self.spec.rules.half_b:
            return self.spec.rules.half_b(test.labels, test.digests)
        # A test set that is all one site must be divided all the same, and `overlaps` then says so.
        for together in () if self.has_standard_test else (test.groups, test.copy_sets):
            if (in_half_b := half_b(test.labels, test.identities, together)).any():
                return in_half_b
        return half_b(test.labels, test.identities, None)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the classes, and every training and test image with its label, in the order that decides batches."""
        return self._fingerprint(self.train, self.test)

    @cached_property
    def validation_fingerprint(self) -> str | None:
        """Apart from `fingerprint`, since validation images change no weight."""
        return None if self.validation is None else self._fingerprint(self.validation)

    @cached_property
    def test_fingerprint(self) -> str:
        """Covers the classes, and the test images with their labels, in order. Scores that share it can be paired."""
        return self._fingerprint(self.test)

    def _fingerprint(self, *splits: Split) -> str:
        digest = hashlib.sha256("\n".join(map(name_key, self.class_names)).encode())
        for split in splits:
            digest.update(split.labels.astype("<i8").tobytes() + split.digests.tobytes())
        return digest.hexdigest()[:16]

"""A data set, as both engines receive it."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from skcl.data.copies import Copies, find_copies
from skcl.data.pictures import Decoding, digests_of, read_pictures
from skcl.data.spec import DataSpec
from skcl.errors import UserError, listing
from skcl.names import name_key

__all__ = ["DataSpec", "Dataset", "PassedOver", "SourceImages", "Split", "numbered_names"]


@dataclass(frozen=True, eq=False)
class Split:
    """Images with their `labels`, int64 [N].

    `pixels` is uint8 [N, S, S, 3], or for images that stay on disk, how to decode them. `paths` has the full path of
    each file, if there are files. `names`, str [N], is what a run stores and a message shows: a path from the data's
    folder, or a position such as `test/17`. `groups`, int64 [N], gives one number to the images that belong together,
    in this split and in the others. It is None if each image stands alone.
    """

    pixels: np.ndarray | Decoding
    labels: np.ndarray
    paths: np.ndarray | None = None
    known_digests: np.ndarray | None = None
    names: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not len(self.names):
            object.__setattr__(self, "names", numbered_names("image", len(self)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.pixels, np.ndarray)

    @property
    def size(self) -> int:
        """The side S of every image."""
        return int(self.pixels.shape[1]) if isinstance(self.pixels, np.ndarray) else self.pixels.size

    @property
    def images(self) -> np.ndarray:
        """uint8 [N, S, S, 3], of a split that is `in_memory`."""
        if not isinstance(self.pixels, np.ndarray):
            raise UserError(
                f"This needs all {len(self):,} images in memory, and they do not fit. Use a smaller --image-size, "
                "or set SKCL_IMAGE_MEMORY to the gigabytes that images may take."
            )
        return self.pixels

    def fetch(self, indices: np.ndarray) -> np.ndarray:
        """uint8 [n, S, S, 3]. Any number of threads may call it at once."""
        if isinstance(self.pixels, np.ndarray):
            return self.pixels[indices]
        assert self.paths is not None and self.known_digests is not None
        paths = self.paths[indices]
        images = read_pictures(paths, self.pixels, workers=0)
        if len(changed := paths[digests_of(images) != self.known_digests[indices]]):
            raise UserError(f"These images have changed since they were first read: {listing(changed)}. Put them back.")
        return images

    def take(self, indices: np.ndarray) -> "Split":
        """The images at `indices`, with all that is known of each."""
        known = {column.name: getattr(self, column.name) for column in fields(self)}
        return replace(self, **{name: rows[indices] for name, rows in known.items() if isinstance(rows, np.ndarray)})

    @cached_property
    def digests(self) -> np.ndarray:
        """Each image's identity, whatever its file name or position: uint64 [N], from its pixels."""
        return digests_of(self.images) if self.known_digests is None else self.known_digests


def numbered_names(role: str, count: int) -> np.ndarray:
    """str [N]: names such as `test/17`, for images that have no file."""
    return np.array([f"{role}/{index}" for index in range(count)], dtype=object)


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
    which they may have been misread.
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

    @property
    def splits(self) -> dict[str, Split]:
        """`train`, `validation` if there is one, and `test`."""
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return {role: split for role, split in splits.items() if split is not None}

    @cached_property
    def copies(self) -> tuple[Copies, ...]:
        """Worked out and not stored, so that they follow `train` when a seed draws its own cut."""
        return find_copies(self)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The reasons to doubt a score on these data. They stay with a run."""
        return (*self.doubts, *map(str, self.copies))

    @property
    def image_size(self) -> int:
        return self.train.size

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
        if self.spec.rules.half_b:
            return self.spec.rules.half_b(self.test.labels, self.test.digests)
        order = np.lexsort((self.test.digests, self.test.labels))
        in_half_b = np.zeros(len(order), dtype=bool)
        in_half_b[order[1::2]] = True
        return in_half_b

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

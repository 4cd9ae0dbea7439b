"""Checking splits for what belongs together and lies apart, and classes for pictures that are in two of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from skcl.data.split import Split
from skcl.data.tree import as_text
from skcl.errors import listing

_EXAMPLES = 3
_CALLED = {"train": "training", "validation": "validation", "test": "test", "half_a": "half A", "half_b": "half B"}


@dataclass(frozen=True)
class Copies:
    """`images` of the `total` in `split` are copies or near-copies of one in `of`. `examples` are such pairs."""

    split: str
    of: str
    images: int
    total: int
    examples: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        verb = "is a copy or near-copy of a {} image" if self.images == 1 else "are copies or near-copies of {} images"
        return self._sentence(verb, "=")

    def _sentence(self, verb: str, joint: str) -> str:
        pairs = listing(f"{image} {joint} {other}" for image, other in self.examples)
        return (
            f"{self.images:,} of the {self.total:,} {_CALLED[self.split]} images {verb.format(_CALLED[self.of])}, "
            f"so scores on them may be too high. For example: {pairs}."
        )


class BenchmarkCopies(Copies):
    """The copies that every study of a benchmark has."""

    def __str__(self) -> str:
        return (
            f"{self.images:,} of the {self.total:,} test images are copies or near-copies of training images. "
            "A benchmark's split is kept as it is."
        )


class SharedGroups(Copies):
    """Images that are no copies, but have the patient, animal or site of one in the other split."""

    def __str__(self) -> str:
        return self._sentence(("shares" if self.images == 1 else "share") + " a group with {} images", "and")


def find_overlaps(splits: Mapping[str, Split], in_half_b: np.ndarray | None) -> tuple[Copies, ...]:
    """Between every two splits, and between the test set's halves if `in_half_b` is given."""
    sides = {role: (split, np.arange(len(split))) for role, split in splits.items()}
    pairs = list(combinations(sides, 2))
    if in_half_b is not None:
        sides |= {"half_a": (splits["test"], np.flatnonzero(~in_half_b))}
        sides |= {"half_b": (splits["test"], np.flatnonzero(in_half_b))}
        pairs.append(("half_b", "half_a"))
    found = []
    for earlier, later in pairs:
        (others, other_rows), (split, rows) = sides[earlier], sides[later]
        # Two images that differ only outside their centres have the same digests, and are copies to a model.
        by_digest, by_set, by_group = (
            _partners(getattr(split, key), rows, getattr(others, key), other_rows)
            for key in ("digests", "copy_sets", "groups")
        )
        copied = np.where(by_digest >= 0, by_digest, by_set)
        for kind, partners in ((Copies, copied), (SharedGroups, np.where(copied >= 0, -1, by_group))):
            if len(hits := np.flatnonzero(partners >= 0)):
                names = ((split.names[rows[hit]], others.names[partners[hit]]) for hit in hits[:_EXAMPLES])
                examples = tuple((as_text(image), as_text(other)) for image, other in names)
                found.append(kind(later, earlier, len(hits), len(rows), examples))
    return tuple(found)


def label_conflicts(splits: Mapping[str, Split], class_names: tuple[str, ...]) -> list[str]:
    """A warning for each split in which one picture is filed under several classes."""
    warnings = []
    for role, split in splits.items():
        sets = split.digests if split.copy_sets is None else split.copy_sets
        order = np.lexsort((split.labels, sets))
        pairs = np.stack([order[:-1], order[1:]], axis=1)
        pairs = pairs[(np.diff(sets[order]) == 0) & (np.diff(split.labels[order]) != 0)]
        if count := len(np.unique(sets[pairs[:, 0]])):
            examples = (
                " = ".join(f"{as_text(split.names[row])} ({class_names[split.labels[row]]})" for row in pair)
                for pair in sorted(pairs.tolist())[:_EXAMPLES]
            )
            warnings.append(
                f"{count:,} {_CALLED[role]} {'picture is' if count == 1 else 'pictures are'} filed under more than one "
                f"class, as copies or near-copies, so some labels may be wrong. For example: {listing(examples)}."
            )
    return warnings


def _partners(
    keys: np.ndarray | None, rows: np.ndarray, other_keys: np.ndarray | None, other_rows: np.ndarray
) -> np.ndarray:
    """For each of `rows`, the first of `other_rows` that has its key, or -1."""
    if keys is None or other_keys is None or not len(other_rows):
        return np.full(len(rows), -1)
    known, first = np.unique(other_keys[other_rows], return_index=True)
    places = np.searchsorted(known, keys[rows]).clip(max=len(known) - 1)
    return np.where(known[places] == keys[rows], other_rows[first[places]], -1)

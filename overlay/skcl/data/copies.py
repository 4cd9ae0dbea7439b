"""Finding images that are on both sides of a split. A copy has the same pixels after resizing, whatever its name."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from skcl.data.tree import as_text
from skcl.errors import listing

if TYPE_CHECKING:
    from skcl.data.dataset import Dataset

_EXAMPLES = 3
_CALLED = {"train": "training", "validation": "validation", "test": "test"}


@dataclass(frozen=True)
class Copies:
    """`images` of the `total` in `split` have the same pixels as one in `of`. `examples` are such pairs."""

    split: str
    of: str
    images: int
    total: int
    examples: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        pairs = listing(f"{copy} = {original}" for copy, original in self.examples)
        if self.split == "half_a":
            return (
                f"Half A of the test set shares {self.images:,} of its {self.total:,} images with half B, so it is "
                f"not wholly held out. For example: {pairs}."
            )
        verb = "is a copy of a {} image" if self.images == 1 else "are copies of {} images"
        return (
            f"{self.images:,} of the {self.total:,} {_CALLED[self.split]} images {verb.format(_CALLED[self.of])}, "
            f"so scores on them may be too high. For example: {pairs}."
        )


def find_copies(dataset: "Dataset") -> tuple[Copies, ...]:
    """Between every two splits, and between the test set's halves where half B is used for decisions."""
    splits = dataset.splits
    # Each side is some rows of a split.
    sides = {role: (role, np.arange(len(split))) for role, split in splits.items()}
    pairs = list(combinations(sides, 2))
    if dataset.validation is None:
        sides |= {"half_a": ("test", np.flatnonzero(~dataset.in_half_b))}
        sides |= {"half_b": ("test", np.flatnonzero(dataset.in_half_b))}
        pairs.append(("half_b", "half_a"))

    def name(side: str, index: int) -> str:
        role, rows = sides[side]
        return as_text(splits[role].names[rows[index]])

    found = []
    for earlier, later in pairs:
        originals, digests = (splits[role].digests[rows] for role, rows in (sides[earlier], sides[later]))
        if len(copies := np.flatnonzero(np.isin(digests, originals))):
            examples = tuple(
                (name(later, index), name(earlier, int((originals == digests[index]).argmax())))
                for index in copies[:_EXAMPLES]
            )
            found.append(Copies(later, earlier, len(copies), len(digests), examples))
    return tuple(found)

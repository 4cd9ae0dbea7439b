"""Setting images aside from training, and finding those that are on both sides of a split."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from skcl.data.dataset import Split
from skcl.data.tree import as_text
from skcl.errors import listing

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
        verb = "is a copy of a {} image" if self.images == 1 else "are copies of {} images"
        return (
            f"{self.images:,} of the {self.total:,} {_CALLED[self.split]} images {verb.format(_CALLED[self.of])}, "
            f"so scores on them may be too high. For example: {pairs}."
        )


def hold_out(images: Split, share: float) -> tuple[Split, Split]:
    """The rest, and `share` of each class: at least one image, but never its last.

    Images are chosen by their digests, so that no seed or file name has a say.
    """
    held_out = np.zeros(len(images), dtype=bool)
    order = np.lexsort((images.digests, images.labels))
    for members in np.split(order, np.cumsum(np.bincount(images.labels))[:-1]):
        held_out[members[: min(max(1, round(len(members) * share)), len(members) - 1)]] = True
    return images.take(np.flatnonzero(~held_out)), images.take(np.flatnonzero(held_out))


def find_copies(splits: Mapping[str, Split], root: str) -> list[Copies]:
    """Between every two splits. Files are named from `root`, and other images by their position."""

    def name(role: str, index: int) -> str:
        paths = splits[role].paths
        return f"{_CALLED[role]} image {index}" if paths is None else as_text(os.path.relpath(paths[index], root))

    found = []
    for earlier, later in combinations(splits, 2):
        originals, digests = splits[earlier].digests, splits[later].digests
        if len(copies := np.flatnonzero(np.isin(digests, originals))):
            examples = tuple(
                (name(later, index), name(earlier, int((originals == digests[index]).argmax())))
                for index in copies[:_EXAMPLES]
            )
            found.append(Copies(later, earlier, len(copies), len(digests), examples))
    return found

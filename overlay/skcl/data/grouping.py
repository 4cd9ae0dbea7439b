"""Which images belong together: copies, near-copies, and those of one patient, animal or site."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from skcl.data.near_copies import connected, copy_sets
from skcl.data.split import Split

NO_GROUP = -1


def given_groups(names: Mapping[str, Sequence[tuple[str, ...]] | None]) -> dict[str, np.ndarray | None]:
    """For each split, its images' groups as numbers [N] that hold across splits, or `NO_GROUP`.

    An image may have several names, such as its patient's and its lesion's. Images that share any are one group.
    """
    rows = {row for given in names.values() for row in given or ()}
    numbers = {name: number for number, name in enumerate(sorted({name for row in rows for name in row}))}
    links = np.array([(numbers[row[0]], numbers[name]) for row in rows for name in row[1:]])
    joined = connected(len(numbers), links)
    return {
        role: np.array([joined[numbers[row[0]]] if row else NO_GROUP for row in given])
        if given and any(given)
        else None
        for role, given in names.items()
    }


def grouped(splits: Mapping[str, Split]) -> dict[str, Split]:
    """The splits with their `copy_sets`, and with `groups` that join those sets and the groups that were given."""
    parts = list(splits.values())
    sets = copy_sets(
        np.concatenate([part.identities for part in parts]), np.concatenate([part.sketches for part in parts])
    )
    given = np.concatenate([np.full(len(part), NO_GROUP) if part.groups is None else part.groups for part in parts])
    # Each image with a given group links its set to a node that stands for that group.
    links = np.stack([sets, len(sets) + given], axis=1)[given != NO_GROUP]
    groups = connected(len(sets) + given.max() + 1, links)[sets]
    any_together = len(np.unique(groups)) < len(groups)
    ends = np.cumsum([len(part) for part in parts])[:-1]
    return {
        role: replace(
            splits[role], copy_sets=own_sets, groups=own_groups if any_together else None, known_sketches=None
        )
        for role, own_sets, own_groups in zip(splits, np.split(sets, ends), np.split(groups, ends), strict=True)
    }

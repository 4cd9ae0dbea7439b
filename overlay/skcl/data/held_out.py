"""The two ways in which skcl divides images. Neither divides a group.

Both go by the images' identities, so that no seed, file name or setting has a say.
"""

from collections import Counter

import numpy as np


def held_out(labels: np.ndarray, identities: np.ndarray, groups: np.ndarray | None, share: float) -> np.ndarray:
    """bool [N]: `share` of each class, or as near to it as whole groups allow.

    A class gives at least one image if it can, and never its last.
    """
    members, units = _units(labels, identities, groups)
    sizes = np.bincount(labels).tolist()
    wanted = [min(max(1, round(size * share)), size - 1) for size in sizes]
    held, taken = [0] * len(sizes), np.zeros(len(units), dtype=bool)

    def take(index: int) -> None:
        taken[index] = True
        for label, count in units[index].items():
            held[label] += count

    def leaves_some(unit: dict[int, int]) -> bool:
        return all(held[label] + count < sizes[label] for label, count in unit.items())

    for index, unit in enumerate(units):
        # The change in the squared gaps to what is wanted. Each is over its class's size, as a sampling error is.
        change = sum(count * (2 * (held[c] - wanted[c]) + count) / sizes[c] for c, count in unit.items())
        if change < 0 and leaves_some(unit):
            take(index)
    # A class whose groups are all too large for its share still gives its smallest, at up to half of any class.
    smallest_first = sorted(np.flatnonzero(~taken).tolist(), key=lambda index: sum(units[index].values()))
    for index in smallest_first:
        unit = units[index]
        if not all(held[c] for c in unit) and all(2 * (held[c] + count) <= sizes[c] for c, count in unit.items()):
            take(index)
    for index in smallest_first:
        if any(held):
            break
        if leaves_some(units[index]):
            take(index)
    return taken[members]


def half_b(labels: np.ndarray, identities: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """bool [N]: half of each class. Images that stand alone are dealt out alternately, class by class."""
    members, units = _units(labels, identities, groups)
    lead_of_a: Counter[int] = Counter()
    total_lead, in_b = 0, np.zeros(len(units), dtype=bool)
    # Large groups first, so that the small ones can make up for them.
    for index in sorted(range(len(units)), key=lambda index: (-sum(units[index].values()), min(units[index]))):
        unit = units[index]
        to_b = (sum(count * lead_of_a[label] for label, count in unit.items()) or total_lead) > 0
        in_b[index] = to_b
        for label, count in unit.items():
            lead_of_a[label] += -count if to_b else count
            total_lead += -count if to_b else count
    return in_b[members]


def _units(
    labels: np.ndarray, identities: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, list[dict[int, int]]]:
    """The unit [N] of each image, and each unit's images by class. A unit is a group, or an image that stands alone.

    Units are in the order of the wrapped sums of their identities. The least identity would put large groups first.
    """
    groups = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    keys = np.zeros(groups.max(initial=-1) + 1, np.uint64)
    np.add.at(keys, groups, identities)
    members = np.argsort(np.argsort(keys, kind="stable"))[groups]
    units: list[dict[int, int]] = [{} for _ in keys]
    by_label = np.argsort(labels, kind="stable")
    for unit, label in zip(members[by_label].tolist(), labels[by_label].tolist(), strict=True):
        units[unit][label] = units[unit].get(label, 0) + 1
    return members, units

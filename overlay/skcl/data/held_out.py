"""Setting images aside from training."""

import numpy as np

from skcl.data.dataset import Split
from skcl.data.rules import Rules


def hold_out(images: Split, share: float, rules: Rules) -> tuple[Split, Split]:
    """The rest, and `share` of each class: at least one image, but never its last.

    Images are chosen by their digests, so that no seed or file name has a say.
    """
    if rules.hold_out:
        held_out = rules.hold_out(images.labels, images.digests, share)
        return images.take(np.flatnonzero(~held_out)), images.take(np.flatnonzero(held_out))
    held_out = np.zeros(len(images), dtype=bool)
    order = np.lexsort((images.digests, images.labels))
    for members in np.split(order, np.cumsum(np.bincount(images.labels))[:-1]):
        held_out[members[: min(max(1, round(len(members) * share)), len(members) - 1)]] = True
    return images.take(np.flatnonzero(~held_out)), images.take(np.flatnonzero(held_out))

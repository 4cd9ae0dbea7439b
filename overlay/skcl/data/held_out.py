"""Setting images aside from training."""

import numpy as np

from skcl.data.dataset import Split


def hold_out(images: Split, share: float) -> tuple[Split, Split]:
    """The rest, and `share` of each class: at least one image, but never its last.

    Images are chosen by their digests, so that no seed or file name has a say.
    """
    held_out = np.zeros(len(images), dtype=bool)
    order = np.lexsort((images.digests, images.labels))
    for members in np.split(order, np.cumsum(np.bincount(images.labels))[:-1]):
        held_out[members[: min(max(1, round(len(members) * share)), len(members) - 1)]] = True
    return images.take(np.flatnonzero(~held_out)), images.take(np.flatnonzero(held_out))

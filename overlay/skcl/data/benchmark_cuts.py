"""Recognising the standard long-tailed cuts of CIFAR-100 by their pixels, under any names and in any order."""

import hashlib

import numpy as np

from skcl.data.split import Split

# The subset seeds in use: ConCutMix's, and that of LDAM, BagofTricks-LT and LIFT.
SUBSET_SEEDS = (10, 0)
# The `content_digest` of each cut's training and test images, with its subset seed.
_CUTS = {
    "4914c485b6d4d304": 10,  # imbalance 100
    "00e64fdc61d36a2b": 0,  # imbalance 100
    "6521c39b71a750ec": 10,  # imbalance 50
    "06d5c5cb5f28437e": 0,  # imbalance 50
    "3a6b6c5f4ad64a94": 10,  # imbalance 10
    "2785f1f81772c574": 0,  # imbalance 10
}
# For runs that are older than this check: the fingerprints of folders whose images are known, with their subset seed.
FINGERPRINTS = {"37cf040906c528bd": 10, "51bd14a2d6dd5965": None}


def subset_seed_of(train: Split, test: Split) -> int | None:
    """The seed that draws these images from CIFAR-100, if they are one of its standard cuts."""
    return _CUTS.get(content_digest(train, test))


def content_digest(*splits: Split) -> str:
    """Covers each split's images and their labels, but not their order or the size at which they are read."""
    digest = hashlib.sha256()
    for split in splits:
        order = np.lexsort((split.identities, split.labels))
        digest.update(split.labels[order].astype("<i8").tobytes() + split.identities[order].astype("<u8").tobytes())
    return digest.hexdigest()[:16]

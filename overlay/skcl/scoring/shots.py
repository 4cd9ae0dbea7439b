"""The Many, Medium and Few groups of classes, by their numbers of training images."""

import numpy as np

MANY_ABOVE = 100
FEW_BELOW = 20
GROUPS = ("many", "medium", "few")


def class_groups(class_counts: np.ndarray) -> dict[str, np.ndarray]:
    """A mask bool [C] for each of `GROUPS`."""
    many, few = class_counts > MANY_ABOVE, class_counts < FEW_BELOW
    return {"many": many, "medium": ~many & ~few, "few": few}

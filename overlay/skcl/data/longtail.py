"""The exponential long-tail cut."""

import numpy as np


def long_tail_counts(available: np.ndarray, imbalance: float, largest: int | None = None) -> np.ndarray:
    """Images to keep per class: int [C], falling geometrically from the largest class to 1/`imbalance` of it.

    Classes are ranked by size, then by label, and none can keep more than it has. `largest` caps the first.
    """
    classes = len(available)
    rank = np.argsort(np.argsort(-available, kind="stable"))
    head = min(int(available.max()), largest or int(available.max()))
    # Python floats and truncation, as the benchmark's counts were made.
    profile = [int(head * (1 / imbalance) ** (r / (classes - 1))) for r in rank.tolist()]
    return np.minimum(profile, available)


def draw_subset(labels: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray:
    """Indices of the kept images, class by class.

    The legacy generator, with one shuffle a class, is what gives the benchmark's own images.
    """
    generator = np.random.RandomState(seed)
    return np.concatenate(
        [generator.permutation(np.flatnonzero(labels == label))[:count] for label, count in enumerate(counts)]
    )

"""Random numbers as a function of (seed, epoch, use), so that checkpoints need no generator state."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """Each use of randomness has its own stream, so that variants with one seed share all that they can."""

    ORDER = 0
    CLASSIFIER_VIEW = 1
    FIRST_VIEW = 2
    SECOND_VIEW = 3
    PARTNERS = 4
    PARTNER_VIEW = 5
    EDGES = 6
    SHUFFLED_GRAPH = 7
    RETRAINING = 8
    METHOD_START = 9
    METHOD_EPOCH = 10
    METHOD_NETWORK = 50
    # The fourth view; later ones follow it.
    FURTHER_VIEWS = 100


def stream(seed: int, epoch: int, use: int) -> np.random.Generator:
    return np.random.default_rng([seed, epoch, use])


def derived_seed(seed: int, epoch: int, use: int) -> int:
    return int(stream(seed, epoch, use).integers(2**32))


def view_stream(position: int) -> int:
    """The stream of a method's view number `position`, from 0."""
    return Stream.CLASSIFIER_VIEW + position if position < 3 else Stream.FURTHER_VIEWS + position - 3

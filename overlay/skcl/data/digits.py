"""scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI Machine Learning Repository), for the demo."""

import numpy as np

from skcl.data.dataset import SourceImages
from skcl.data.split import Split, numbered_names

DIGIT_NAMES = tuple("0123456789")
DIGIT_SIZE = 8
_TEST_PER_CLASS, _TRAIN_PER_CLASS = 50, 120


def load_digits() -> SourceImages:
    """The first 120 images of each digit are for training, and the last 50 for testing."""
    from sklearn import datasets

    digits = datasets.load_digits()
    grey = (digits.images * (255 / 16)).round().astype(np.uint8)
    everything = Split(
        np.repeat(grey[..., None], 3, axis=3), digits.target.astype(np.int64), names=numbered_names("digits", len(grey))
    )
    members = [np.flatnonzero(everything.labels == label) for label in range(len(DIGIT_NAMES))]
    train = np.concatenate([indices[:_TRAIN_PER_CLASS] for indices in members])
    test = np.concatenate([indices[-_TEST_PER_CLASS:] for indices in members])
    return SourceImages(DIGIT_NAMES, everything.take(train), everything.take(test))

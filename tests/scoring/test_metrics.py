import numpy as np
import pytest

from skcl.scoring.metrics import score


def test_scores_by_hand_on_an_imbalanced_test_set():
    labels, predictions = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 2])
    in_half_b = np.array([False, True] * 3)
    assert score(labels, predictions, in_half_b, np.array([500, 20, 1])) == {
        "top1": pytest.approx(400 / 6),
        "balanced": 62.5,
        "half_a": 100,
        "half_b": pytest.approx(100 / 3),
        "many": 75,
        "medium": 50,
        "few": None,
    }

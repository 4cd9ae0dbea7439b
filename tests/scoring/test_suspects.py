import numpy as np
import pytest

from skcl import Scores, UserError
from skcl.scoring.suspects import label_suspects


def test_an_image_of_another_class_comes_before_one_that_is_hard():
    probabilities = [[0.9, 0.05, 0.05], [0.1, 0.45, 0.45], [0.4, 0.3, 0.3], [0.12, 0.87, 0.01], [0.01, 0.01, 0.98]]
    assert label_suspects(Scores(np.log(probabilities), [0] * 5)).tolist() == [4, 3, 1, 2, 0]


def test_bare_predictions_are_refused():
    with pytest.raises(UserError, match="logits"):
        label_suspects(Scores([0, 1], [0, 0]))

import numpy as np

from skcl import Scores
from skcl.scoring.suspects import label_suspects


def ranked(counts, *opinions):
    """Every label is 0, and the first opinion gives the answers."""
    with np.errstate(divide="ignore"):
        logits = np.log(opinions)
    return label_suspects(Scores(logits[0], [0] * len(logits[0]), class_counts=counts), logits).tolist()


def test_the_least_likely_label_comes_first_and_a_predicted_one_never():
    assert ranked([5, 5, 5], [[0.9, 0.05, 0.05], [0.2, 0.8, 0], [0.1, 0.45, 0.45], [0.01, 0.01, 0.98]]) == [3, 2, 1]
    assert ranked([5, 5, 5], [[0.9, 0.05, 0.05]]) == []


def test_a_likeness_to_a_large_class_is_stronger_evidence():
    answers = [[0.1, 0.9, 0], [0.3, 0, 0.7]]
    assert ranked([5, 5, 5], answers) == [0, 1]
    # 5 × 9 against 20 × 7/3, and then against 19 × 7/3.
    assert ranked([5, 5, 20], answers) == [1, 0] and ranked([5, 5, 19], answers) == [0, 1]


def test_a_label_that_all_doubt_comes_before_one_that_only_the_winner_does():
    winner, other = [[0.01, 0.99], [0.1, 0.9]], [[0.8, 0.2], [0.1, 0.9]]
    assert ranked([5, 5], winner) == [0, 1] and ranked([5, 5], winner, other) == [1, 0]

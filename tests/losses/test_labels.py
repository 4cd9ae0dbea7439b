from math import log

import pytest
import torch

from skcl.losses.labels import adjusted_cross_entropy, smooth_labels


def test_smoothing_moves_a_tenth_of_hard_and_mixed_labels():
    neighbours = torch.tensor([[0.0, 1, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 1, 1, 0]])
    smoothed = smooth_labels(torch.tensor([[1.0, 0, 0, 0], [0.6, 0, 0.4, 0]]), neighbours, 0.1)
    torch.testing.assert_close(smoothed, torch.tensor([[0.9, 0.05, 0.05, 0], [0.54, 0.05, 0.39, 0.02]]))


def test_logit_adjustment_by_hand():
    # With equal logits and τ = 0.5, counts of 9 and 1 give odds of 3 to 1.
    loss = adjusted_cross_entropy(torch.zeros(1, 2), torch.tensor([[0.25, 0.75]]), torch.tensor([9.0, 1]), 0.5)
    assert loss.item() == pytest.approx(-0.25 * log(0.75) - 0.75 * log(0.25))

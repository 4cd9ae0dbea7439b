from math import lgamma, log

import numpy as np
import pytest
import torch
from scipy.special import ive, log_softmax

from skcl.losses.von_mises_fisher import log_normaliser
from skcl.methods.proco import ProCo
from tests.support.methods import batch_of, method_of, outputs_of

AXES = torch.eye(128)


def by_scipy(kappa, dimension=128):
    order = dimension / 2 - 1
    return np.log(ive(order, kappa)) + kappa - order * np.log(kappa)


AT_ZERO = -63 * log(2) - lgamma(64)


@pytest.mark.parametrize(("dimension", "bound"), [(128, 1e-10), (16, 1e-5)])
def test_the_bessel_term_and_its_slope_over_the_whole_range(dimension, bound):
    kappa = torch.logspace(-2, 5.01, 2000, dtype=torch.float64, requires_grad=True)
    found, values = log_normaliser(kappa**2, dimension), kappa.detach().numpy()
    assert np.abs(found.detach().numpy() - by_scipy(values, dimension)).max() < bound
    found.sum().backward()
    assert np.abs(kappa.grad.numpy() - ive(dimension / 2, values) / ive(dimension / 2 - 1, values)).max() < bound


def test_the_bessel_term_at_zero():
    assert log_normaliser(torch.zeros(()), 128).item() == pytest.approx(AT_ZERO, abs=1e-10)


def step(method, views, labels):
    """`views` holds each image's two contrastive views."""
    projections = torch.stack([torch.stack([pair[0], *pair]) for pair in views], dim=1).requires_grad_()
    loss = method.loss(outputs_of(torch.zeros(len(labels), 3), projections), batch_of(labels, 3))
    loss.backward()
    return loss.item(), projections.grad


def test_the_loss_by_hand_with_a_class_of_one_image_and_one_not_yet_seen():
    method = method_of(ProCo, [6, 1, 3], settings={"logit_tau": 1})
    loss, gradient = step(method, [(AXES[0], AXES[1]), (AXES[2], AXES[2])], [0, 1])
    # The first class has R² = 1/2. The second has R = 1, so its κ is the cap. The third is uniform.
    kappa = 128 * 0.5**0.5 / 0.5

    def logits(first_cosine, second_cosine):
        pairs = ((kappa, first_cosine), (1e5, second_cosine))
        seen = [by_scipy((k**2 + 20 * k * cosine + 100) ** 0.5) - by_scipy(k) for k, cosine in pairs]
        return np.array([*seen, by_scipy(10) - AT_ZERO]) + np.log([0.6, 0.1, 0.3])

    contrast = -(log_softmax(logits(0.5**0.5, 0))[0] + log_softmax(logits(0, 1))[1]) / 2
    assert loss == pytest.approx(-(log(0.6) + log(0.1)) / 2 + contrast, rel=1e-6)
    assert gradient.isfinite().all() and gradient.any()


def test_the_means_cover_the_last_epoch_and_this_one():
    method = method_of(ProCo, [6, 1, 3])
    for epoch in range(3):
        method.begin_epoch(epoch, None)
        step(method, [(AXES[epoch], AXES[epoch])], [0])
    assert method.sums.sum(dim=0)[0, :4].tolist() == [0, 2, 2, 0]
    assert method.seen.sum(dim=0).tolist() == [4, 0, 0]

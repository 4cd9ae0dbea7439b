"""The methods that change the network or the step, against calculations by hand."""

import copy

import numpy as np
import pytest
import torch
from scipy.special import log_softmax, softmax
from torch.nn.functional import cross_entropy

from skcl.comparison.budget import method_cost
from skcl.engines import train
from skcl.errors import UserError
from tests.support.training import CPU, started

pytestmark = pytest.mark.usefixtures("shallow")


def test_sam_follows_the_gradient_of_the_point_uphill(small):
    run, batch = started(small("sam", rho=0.3, weight_decay=0, momentum=0))
    here, log_prior = copy.deepcopy(run.network), (run.method.class_counts / 20).log()

    def loss_and_gradient(network):
        loss = cross_entropy(network(network.encode(batch.inputs)).logits + log_prior, batch.labels)
        return loss, torch.autograd.grad(loss, list(network.parameters()))

    loss, gradient = loss_and_gradient(here)
    uphill, length = copy.deepcopy(here), sum(part.square().sum() for part in gradient).sqrt()
    for weight, part in zip(uphill.parameters(), gradient, strict=True):
        weight.data += 0.3 * part / length
    for weight, part in zip(here.parameters(), loss_and_gradient(uphill)[1], strict=True):
        weight.data -= 0.1 * part
    assert run.learner.step(batch).item() == pytest.approx(loss.item())
    # With the batch statistics of the first pass alone.
    torch.testing.assert_close(run.network.state_dict(), here.state_dict(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("epoch", [7, 8])
def test_rides_loss(small, epoch):
    run, batch = started(small("ride", epochs=10, rare_cooling=0.5), epoch)
    outputs = run.network(run.network.encode(batch.inputs))
    features, counts, labels = outputs.features.detach().numpy(), run.method.class_counts.numpy(), batch.labels.numpy()
    each = []
    for own, classifier in zip(np.split(features, 3, axis=1), run.network.classifier, strict=True):
        weight = classifier.weight.detach().numpy()
        each.append(30 * own @ weight / np.outer(np.linalg.norm(own, axis=1), np.linalg.norm(weight, axis=0)))
    np.testing.assert_allclose(outputs.logits.detach(), np.mean(each, axis=0), atol=1e-4)

    weights, heat = np.ones(6), np.ones(6)
    if epoch == 8:
        weights, heat = 1 / (1 - 0.9999 ** counts.astype(float)), 0.5 + 0.5 * 6 * counts / 20
    heat, margins, expected = heat / heat.max(), 30 * 0.5 * (counts.min() / counts) ** 0.25, 0
    together = softmax(np.mean(each, axis=0) / heat, axis=1)
    for logits in each:
        own = -log_softmax(logits - np.diag(margins)[labels], axis=1)[range(8), labels]
        divergence = (together * (np.log(together) - log_softmax(logits / heat, axis=1))).sum() / 8
        expected += np.average(own, weights=weights[labels]) - 0.45 * heat.mean() ** 2 * divergence
    assert run.method.loss(outputs, batch).item() == pytest.approx(expected, rel=1e-5)


def test_rides_experts_share_the_first_weights_of_other_variants(small, tiny_backbone):
    ride, plain = (started(small(variant))[0].network.encoder for variant in ("ride", "ce"))
    torch.testing.assert_close(ride.shared[0].state_dict(), plain.blocks[0].state_dict(), rtol=0, atol=0)
    with pytest.raises(UserError, match="Leave out --backbone"):
        train(small("ride", "finetune", backbone=tiny_backbone), 0, CPU)


def test_the_second_stage_of_weight_balancing(small):
    run, batch = started(small("weight_balancing", epochs=1, radius_share=0.5))
    run.learner.step(batch)
    before = copy.deepcopy(run.network)
    assert run.learner.begin_epoch(1, 123.0) == 0.01

    weight, counts = before.classifier.weight, run.method.class_counts.double()
    shares, balance = before(before.encode(batch.inputs)).logits.softmax(dim=1), 1 / (1 - 0.9999**counts)
    terms = -torch.where(batch.target == 1, shares, 1 - shares).log()
    loss = (terms.mean(dim=1) * (balance / balance.mean())[batch.labels]).mean()
    # The first stage's momentum is gone.
    moved = (weight - 0.01 * (torch.autograd.grad(loss, weight)[0] + 0.1 * weight)).detach()
    radius = (weight.norm(dim=1).min() + weight.norm(dim=1).max()).item() / 2
    too_long = moved.norm(dim=1) > radius
    moved[too_long] *= radius / moved[too_long].norm(dim=1, keepdim=True)

    assert run.learner.step(batch).item() == pytest.approx(loss.item(), rel=1e-5) and 0 < too_long.sum() < 6
    torch.testing.assert_close(run.network.classifier.weight, moved, rtol=0, atol=1e-7)
    assert torch.equal(run.network.encoder.stem.conv.weight, before.encoder.stem.conv.weight)


def test_adamws_first_step_has_its_own_rate_and_decay(small):
    experiment = small("ce", optimizer="adamw")
    assert small("ce", optimizer="adamw", learning_rate=0.02).settings.learning_rate == 0.02
    run, batch = started(experiment, rate=experiment.settings.learning_rate)
    before = (bias := run.network.classifier.bias).detach().clone()
    run.learner.step(batch)
    torch.testing.assert_close(bias, before * (1 - 1e-3 * 1e-2) - 1e-3 * bias.grad.sign(), rtol=0, atol=1e-7)


def test_passes_and_trained_parameters_are_the_price(small):
    sam, plain = (train(small(variant, epochs=1), 0, CPU).config() for variant in ("sam", "ce"))
    network = started(small("ce"))[0].network
    assert (sam.passes, plain.passes) == (2, 1) and "2 passes" in method_cost(sam)
    assert sam.parameters == sum(weight.numel() for weight in network.parameters())

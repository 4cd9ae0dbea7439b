"""Each baseline against a calculation by hand."""

from math import exp, log

import numpy as np
import pytest
import torch
from scipy.stats import kstest

from skcl.engines import train
from skcl.methods.cb import ClassBalanced
from skcl.methods.ce import CrossEntropy
from skcl.methods.crt import ClassifierRetraining
from skcl.methods.focal import Focal
from skcl.methods.la import LogitAdjustment
from skcl.methods.ldam_drw import LdamDrw
from skcl.methods.mixup import Mixup
from tests.support.methods import batch_of, method_of, outputs_of
from tests.support.training import CPU, assert_same_bits, stored

COUNTS = [16, 1]
# The model gives the first class 3/4. The first image is of that class, and the second is not.
OUTPUTS, BATCH = outputs_of([[log(3), 0], [log(3), 0]]), batch_of([0, 1], 2)
RIGHT, WRONG = -log(3 / 4), -log(1 / 4)


def loss(method):
    return method.loss(OUTPUTS, BATCH).item()


def test_cross_entropy():
    assert loss(method_of(CrossEntropy, COUNTS)) == pytest.approx((RIGHT + WRONG) / 2)


def test_focal():
    # The first class's sigmoid gives 3/4 too, and the second's gives 1/2 for both images.
    assert loss(method_of(Focal, COUNTS)) == pytest.approx((RIGHT / 16 + WRONG * 9 / 16) / 2 + log(2) / 4)
    assert loss(method_of(Focal, COUNTS, gamma=0)) == pytest.approx((RIGHT + WRONG) / 2 + log(2))
    assert loss(method_of(Focal, COUNTS, activation="softmax")) == pytest.approx((RIGHT / 16 + WRONG * 9 / 16) / 2)


@pytest.mark.parametrize("activation", ["sigmoid", "softmax"])
def test_focal_has_a_gradient_where_it_is_certain(activation):
    logits = torch.tensor([[200.0, 0], [0, 200]], requires_grad=True)
    method_of(Focal, COUNTS, gamma=0.5, activation=activation).loss(outputs_of(logits), BATCH).backward()
    assert logits.grad.isfinite().all()


def test_class_balanced():
    # With β = 1/2, two images count as 1.5 and one as 1. Weights of 2/3 and 1 sum to 2 as 0.8 and 1.2.
    assert loss(method_of(ClassBalanced, [2, 1], beta=0.5)) == pytest.approx((0.8 * RIGHT + 1.2 * WRONG) / 2)


def test_logit_adjustment_trains_with_the_prior_and_predicts_without():
    method = method_of(LogitAdjustment, COUNTS, settings={"logit_tau": 0.5})
    assert loss(method) == pytest.approx((-log(12 / 13) - log(1 / 13)) / 2)
    assert torch.equal(method.scores(OUTPUTS), OUTPUTS.logits)


def test_ldam_has_margins_throughout_and_weights_from_epoch_160():
    # Margins of 0.25 and 0.5, times the scale of 30.
    first, second = log(1 + exp(7.5) / 3), log(1 + 3 * exp(15))
    method = method_of(LdamDrw, COUNTS, epochs=200)
    method.begin_epoch(159, None)
    assert loss(method) == pytest.approx((first + second) / 2)
    method.begin_epoch(160, None)
    weight = (1 - 0.9999) / (1 - 0.9999**16)
    assert loss(method) == pytest.approx((weight * first + second) / (weight + 1))


def test_mixup_mixes_inputs_and_labels_by_one_uniform_share():
    method, shares = method_of(Mixup, [1] * 8), []
    torch.manual_seed(0)
    for _ in range(300):
        mixed = method.mix(batch_of(list(range(8)), 8, inputs=255 * torch.eye(8, dtype=torch.uint8)))
        torch.testing.assert_close(mixed.inputs / 255, mixed.target)
        torch.testing.assert_close(mixed.target.sum(dim=0), torch.ones(8))
        shares.append(mixed.target.diagonal().min().item())
    assert kstest(shares, "uniform").pvalue > 0.01
    soft = BATCH._replace(target=torch.tensor([[0.3, 0.7]] * 2))
    assert method.loss(OUTPUTS, soft).item() == pytest.approx(0.3 * RIGHT + 0.7 * WRONG)


def test_crt_samples_classes_alike_in_its_second_stage():
    labels, method = np.repeat([0, 1], [9000, 1000]), method_of(ClassifierRetraining, [9000, 1000])
    for method.retraining, share in ((False, 0.1), (True, 0.5)):
        assert labels[method.sample(labels, np.random.default_rng(0))].mean() == pytest.approx(share, abs=0.02)


def test_crt_is_ce_and_then_trains_the_classifier_alone(small, shallow):
    plain = train(small("ce", epochs=2), 0, CPU)
    unbroken, paused = (small("crt", out=out, epochs=2, retraining_epochs=2) for out in ("runs", "paused"))
    retrained = train(unbroken, 0, CPU)
    before, after = stored(plain)["state_dict"], stored(retrained)["state_dict"]
    moved = {key for key in before if not torch.equal(before[key], after[key])}
    statistics = {key for key in before if key.endswith(("running_mean", "running_var", "num_batches_tracked"))}
    assert moved - statistics == {"classifier.weight", "classifier.bias"}
    assert moved >= {key for key in statistics if "running" in key} != set()
    assert [row["learning_rate"] for row in retrained.metrics()[2:]] == pytest.approx([0.1, 0.01])
    train(paused, 0, CPU, stop_after=3)
    assert_same_bits(train(paused, 0, CPU), retrained)


def test_each_baseline_trains_differently_and_resumes_to_the_same_bits(small, shallow):
    losses = set()
    for variant in ("ce", "focal", "cb", "mixup", "ldam_drw", "la", "proco"):
        paused = small(variant, "classic", out="paused")
        train(paused, 0, CPU, stop_after=2)
        assert_same_bits(run := train(paused, 0, CPU), train(small(variant, "classic"), 0, CPU))
        losses.add(run.metrics()[-1]["loss"])
    assert len(losses) == 7

"""Beyond one step: the native engine starts, schedules, draws and updates as upstream's own `main` does."""

import re

import numpy as np
import pytest
import torch
from scipy.stats import chi2_contingency, ks_2samp, levene

from skcl.losses.labels import one_hot
from skcl.methods.base import Batch
from skcl.native.schedule import learning_rate
from tests.support.parity import default_dtype, native_learn, native_learner, new_method, new_network, saved_by
from tests.support.upstream_training import BATCHES, LEARNERS, SCHEDULES, SEEDS, SIX_STEPS, TRAINING_LABELS

pytestmark = [pytest.mark.upstream, pytest.mark.long]
# Of about a hundred comparisons of equal laws, one would fall below this once in a hundred sets of seeds.
LEVEL = 1e-4


@pytest.fixture(scope="module")
def theirs():
    return saved_by("tests.support.upstream_training")


def test_each_initial_tensor_has_upstreams_distribution(theirs):
    method = new_method("concutmix")
    # Other seeds than upstream's, so that the samples are independent.
    ours = [new_network(method, seed + len(SEEDS)).state_dict() for seed in SEEDS]
    assert ours[0].keys() == theirs["initial"][0].keys()
    for name in ours[0]:
        found, expected = (torch.stack([state[name] for state in side]) for side in (ours, theirs["initial"]))
        assert found.shape == expected.shape, name
        if len(expected.unique()) == 1:
            assert torch.equal(found, expected), name
        else:
            samples = found.flatten().double(), expected.flatten().double()
            assert min(ks_2samp(*samples, method="asymp").pvalue, levene(*samples).pvalue) > LEVEL, name


@pytest.mark.parametrize(("schedule", "epochs"), SCHEDULES)
def test_the_learning_rate_at_every_epoch(theirs, schedule, epochs):
    settings = new_method("concutmix", schedule=schedule).settings
    ours = [learning_rate(settings, epoch, epochs) for epoch in range(epochs)]
    assert ours == pytest.approx(theirs["rates"][schedule, epochs], rel=1e-12, abs=1e-16)


def native_cutmix_draws():
    method, generator = new_method("concutmix", batch_size=1), np.random.default_rng(0)
    method.begin_epoch(0, None)
    order = method.sample(TRAINING_LABELS, generator)
    partners, label = method.partners(TRAINING_LABELS, order, generator), torch.zeros(1, dtype=torch.long)
    pasted = []
    for step, partner in enumerate(partners[:BATCHES]):
        foreground = (torch.ones(1, 1, 32, 32), label) if partner >= 0 else ()
        batch = Batch(torch.zeros(1, 1, 32, 32), label, one_hot(label, 100, torch.float32), label, step, *foreground)
        pasted.append(method.mix(batch).inputs[0, 0] > 0)
    return {
        "mixed": torch.from_numpy(partners[:BATCHES] >= 0),
        "pasted": torch.stack(pasted),
        "backgrounds": torch.from_numpy(TRAINING_LABELS[order]),
        "foregrounds": torch.from_numpy(TRAINING_LABELS[partners[partners >= 0]]),
    }


def box_measures(draws):
    boxes = draws["pasted"][draws["mixed"]]
    measures = {"area": boxes.sum(dim=(1, 2))}
    for name, covered in (("rows", boxes.any(dim=2).int()), ("columns", boxes.any(dim=1).int())):
        measures |= {
            f"number of {name}": covered.sum(dim=1),
            f"{name} before the box": covered.argmax(dim=1),
            f"{name} after it": covered.flip(1).argmax(dim=1),
        }
    return measures


def test_cutmix_draws_by_upstreams_law(theirs):
    ours, expected = native_cutmix_draws(), theirs["cutmix"]
    assert not ours["pasted"][~ours["mixed"]].any()
    assert torch.equal(ours["backgrounds"].bincount(), expected["backgrounds"].bincount())
    for name in ("mixed", "foregrounds"):
        assert chi2_contingency([side[name].long().bincount().numpy() for side in (ours, expected)]).pvalue > LEVEL, (
            name
        )
    for name, values in box_measures(expected).items():
        assert ks_2samp(box_measures(ours)[name], values, method="asymp").pvalue > LEVEL, name


@pytest.mark.parametrize("variant", LEARNERS)
def test_six_optimiser_steps_in_float64(theirs, variant):
    expected = theirs["six steps"][variant]
    with default_dtype(torch.float64):
        learner, _ = native_learner(variant)
        losses = torch.stack([native_learn(learner, path, expected["rate"]) for path in SIX_STEPS])
    torch.testing.assert_close(losses, expected["losses"], rtol=1e-12, atol=0)
    ours = learner.network.state_dict() | learner.method.state_dict()
    assert ours.keys() == expected["state"].keys()
    for name, tensor in expected["state"].items():
        # Upstream runs these two heads twice a step. No prediction reads their running statistics.
        if re.match(r"(projection|prototype)_head\.norm\.(running|num)_", name):
            continue
        assert (ours[name] - tensor).double().norm() <= 1e-12 * tensor.double().norm(), name

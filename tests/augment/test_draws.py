"""Parameters are drawn for each image, at the recipes' frequencies."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp, kstest
from torchvision.transforms import RandomResizedCrop

from skcl.augment import colour, geometry
from skcl.augment.autoaugment import OPERATIONS, policy
from skcl.augment.program import run_program
from skcl.augment.views import classifier_view, contrastive_view
from skcl.recipes import RECIPES
from skcl.settings import Settings
from tests.support.photos import photos

COUNT = 100_000
CLASSIFIER = classifier_view(np.random.default_rng(0), COUNT, 32, Settings(cutout=16))
CONTRASTIVE = contrastive_view(np.random.default_rng(0), COUNT, 32, Settings())
LARGE = Settings.among(RECIPES["large"].changes)
IMAGENET = classifier_view(np.random.default_rng(0), COUNT, 32, LARGE)


def applied(program, operation):
    """The parameters of every application of `operation`."""
    steps = [step for step in program if step.operation is operation]
    return np.concatenate([step.parameters if step.chosen is None else step.parameters[step.chosen] for step in steps])


def near(share):
    """Within four standard errors."""
    return pytest.approx(share, abs=4 * (share / COUNT) ** 0.5)


def test_autoaugment_frequencies_and_signs():
    expected = Counter()
    for name, probability, _ in (entry for sub_policy in policy() for entry in sub_policy):
        expected[name] += probability / 25
    assert expected.keys() == OPERATIONS.keys()
    for name, share in expected.items():
        assert len(applied(CLASSIFIER, OPERATIONS[name].operation)) / COUNT == near(share), name
    assert np.unique(applied(CLASSIFIER, geometry.rotate)) == pytest.approx([20 / 3])
    assert (applied(CLASSIFIER, geometry.translate_y) > 0).mean() == pytest.approx(0.5, abs=0.02)


def test_both_stages_come_from_one_sub_policy():
    # Rotate is in one sub-policy only, where TranslateX follows it with probability 0.3.
    (rotated,) = (step.chosen for step in CLASSIFIER if step.operation is geometry.rotate)
    followers = {step.operation: step.chosen[rotated].mean() for step in CLASSIFIER[1:-1] if step.chosen[rotated].any()}
    assert followers == {geometry.rotate: 1, geometry.translate_x: pytest.approx(0.3, abs=0.03)}


def test_crop_flip_and_cutout():
    down, right, flip = applied(CLASSIFIER, geometry.padded_crop).T
    assert np.bincount(9 * (down + 4) + right + 4) / COUNT == near(1 / 81)
    assert flip.mean() == near(0.5)
    top, left, bottom, right = applied(CLASSIFIER, geometry.cutout).T
    # A side is 16, less what is clipped: 14 on average.
    assert ((bottom - top).max(), (right - left).min()) == (16, 8)
    assert (bottom - top).mean() == pytest.approx(14, abs=0.05)


@pytest.mark.parametrize(
    ("operation", "share", "low", "high"),
    [
        (colour.brightness, 0.8, 0.6, 1.4),
        (colour.contrast, 0.8, 0.6, 1.4),
        (colour.saturation, 0.8, 0.6, 1.4),
        (colour.hue, 0.8, -0.1, 0.1),
        (geometry.blur, 0.5, 0.1, 2),
    ],
)
def test_contrastive_frequencies_and_ranges(operation, share, low, high):
    values = applied(CONTRASTIVE, operation)
    assert len(values) / COUNT == near(share)
    assert kstest((values - low) / (high - low), "uniform").pvalue > 0.001


def test_greyscale_and_the_order_of_the_jitter():
    assert len(applied(CONTRASTIVE, colour.greyscale)) / COUNT == near(0.2)
    jitter = np.stack([step.chosen for step in CONTRASTIVE[1:17]], axis=1)
    orders, counts = np.unique(jitter[jitter.any(axis=1)], axis=0, return_counts=True)
    assert len(orders) == 24
    assert counts / COUNT == near(0.8 / 24)


def test_crops_are_distributed_as_torchvisions():
    torch.manual_seed(0)
    theirs = np.array(
        [RandomResizedCrop.get_params(torch.empty(3, 32, 32), (0.2, 1), (3 / 4, 4 / 3)) for _ in range(4000)]
    )
    ours = applied(CONTRASTIVE, geometry.resized_crop)
    for column in range(4):
        assert ks_2samp(ours[:, column], theirs[:, column]).pvalue > 0.001
    assert ours[:, 4].mean() == near(0.5)


def test_the_imagenet_view_jitters_every_image_and_has_one_randaugment_operation_on_average():
    jitter, randaugment = IMAGENET[1:10], IMAGENET[10:]
    for operation in (colour.brightness, colour.contrast, colour.saturation):
        assert len(values := applied(jitter, operation)) == COUNT
        assert kstest((values - 0.6) / 0.8, "uniform").pvalue > 0.001
    operations = {step.operation for step in randaugment}
    assert [len(applied(randaugment, operation)) / COUNT for operation in operations] == [near(1 / 15)] * 15
    assert sum(step.chosen for step in randaugment).max() == 2
    for operation, most in ((geometry.rotate, 30), (geometry.shear_x, 0.3), (geometry.translate_y, 0.45)):
        values = applied(randaugment, operation)
        assert (values.min(), values.max()) == (-most, most)
        assert (np.abs(values) == most).mean() == pytest.approx(0.5, abs=0.03)


def test_the_smallest_crop_and_the_blur_follow_their_settings():
    program = contrastive_view(np.random.default_rng(0), COUNT, 224, LARGE)
    areas = applied(program, geometry.resized_crop)[:, 2:4].prod(axis=1) / 224**2
    assert (areas.min(), len(applied(program, geometry.blur))) == (pytest.approx(0.08, abs=0.002), 0)


@pytest.mark.parametrize("program", [CLASSIFIER, CONTRASTIVE, IMAGENET], ids=["classifier", "contrastive", "imagenet"])
def test_an_images_view_does_not_depend_on_its_company(program):
    images, rows = torch.from_numpy(photos()).permute(0, 3, 1, 2), np.arange(100, 148)
    together = run_program(program, images, rows)
    alone = torch.cat([run_program(program, images[[n]], rows[[n]]) for n in range(len(rows))])
    assert torch.equal(together, alone)
    copies = run_program(program, images[:1].expand(48, -1, -1, -1), rows)
    assert len(copies.unique(dim=0)) == 48

import numpy as np
import pytest
from scipy import stats

from skcl.scoring.images import SCORES, accuracy_gain, class_gains, two_way_estimate
from skcl.scoring.metrics import score
from skcl.scoring.seeds import estimate
from tests.support.simulated_studies import Study


@pytest.mark.parametrize(
    "study", [Study(20, 5), Study(20, 1, classes=100), Study(3, 30, by_run=0.2), Study(20, 5, gain=0)], ids=str
)
def test_the_interval_covers_the_true_gain_and_is_not_needlessly_wide(study):
    assert 0.925 <= study.coverage(400)[1] <= 0.985


def test_seeds_alone_miss_the_true_gain_on_a_small_test_set():
    assert Study(20, 5).coverage(200)[0] < 0.7


def test_seeds_that_agree_leave_the_images_variance():
    # Within each of two classes the variance is 4/3, so the mean's is (4/3 / 4) / 2. All eight images tell of it.
    found = two_way_estimate(np.array([[0.0, 0, 2, 2, 10, 10, 12, 12]] * 3), np.repeat([0, 1], 4))
    error = (1 / 6) ** 0.5
    assert found.ci95 == pytest.approx(stats.t.interval(0.95, 7, 6, error))
    assert found.p == pytest.approx(2 * stats.t.sf(6 / error, 7), rel=1e-4)


def test_images_that_agree_leave_the_interval_over_seeds():
    found = two_way_estimate(np.repeat([[1.0], [2], [4]], 6, axis=1), np.repeat([0, 1], 3))
    assert found.ci95 == pytest.approx(estimate([1, 2, 4]).ci95)
    assert found.p == pytest.approx(estimate([1, 2, 4]).p, rel=1e-4)


def test_four_images_in_a_thousand_are_no_proof():
    labels = np.repeat(np.arange(100), 10)
    b = np.where(np.isin(np.arange(1000), [0, 100, 200, 300]), labels + 1, labels)
    found = accuracy_gain(labels, np.tile(labels, (20, 1)), np.tile(b, (20, 1)))
    assert (found.over_seeds.mean, found.over_seeds.ci95) == (pytest.approx(0.4), None)
    assert found.over_seeds_and_images.ci95[0] < 0


def test_one_seed_or_equal_predictions_give_no_interval():
    labels, a, b = Study(2, 5).draw(np.random.default_rng(0))
    assert accuracy_gain(labels, a[:1], b[:1]).over_seeds_and_images.ci95 is None
    assert accuracy_gain(labels, a, a).over_seeds_and_images.ci95 is None


@pytest.mark.parametrize("name", SCORES)
def test_each_score_is_the_one_that_training_logs_with_each_seeds_own_tail(name):
    generator = np.random.default_rng(0)
    labels, in_half_b = generator.choice(6, 200, p=[0.4, 0.3, 0.1, 0.1, 0.1, 0]), generator.random(200) < 0.5
    a, b = generator.integers(0, 6, (2, 3, 200))
    counts = np.array([[300, 150, 60, 25, 10, 4], [10, 25, 300, 4, 60, 150], [60, 4, 10, 300, 25, 150]])
    found = accuracy_gain(labels, a, b, name, counts, in_half_b)
    logged = [np.mean([score(labels, side[s], in_half_b, counts[s])[name] for s in range(3)]) for side in (a, b)]
    assert [found.a, found.b] == pytest.approx(logged)
    assert found.over_seeds_and_images.mean == pytest.approx(logged[0] - logged[1])


def test_a_group_without_images_has_no_gain():
    assert accuracy_gain(np.array([0, 1]), np.zeros((2, 2)), np.ones((2, 2)), "few", np.array([50, 50])) is None


@pytest.mark.parametrize("images", [5, 40])
def test_chance_seldom_makes_any_class_stand_out(images):
    generator, study = np.random.default_rng(0), Study(10, images, classes=15, gain=0, by_image=1, by_both=0.1)
    assert sum(any(one.resolved for one in class_gains(*study.draw(generator))) for _ in range(60)) <= 3


def test_a_class_that_really_gains_stands_out():
    labels, a, b = Study(10, 100, gain=0).draw(np.random.default_rng(0))
    a[:, labels == 29] = 29
    found = class_gains(labels, a, b)
    assert [(one.label, one.a) for one in found if one.resolved] == [(29, 100)]
    assert found[0].label == 29

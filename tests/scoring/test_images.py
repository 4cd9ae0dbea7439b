import numpy as np
import pytest
from scipy import stats

from skcl.scoring.images import class_gains, measured, two_way_estimate
from skcl.scoring.metrics import METRICS
from skcl.scoring.scores import Scores
from skcl.scoring.seeds import estimate
from tests.support.simulated_studies import Models, Study, difference_of


@pytest.mark.parametrize(
    "study", [Study(20, 5), Study(20, 1, classes=100), Study(3, 30, by_run=0.2), Study(20, 5, gain=0)], ids=str
)
def test_the_interval_covers_the_true_gain_and_is_not_needlessly_wide(study):
    assert 0.925 <= study.coverage(300)[1] <= 0.985


def test_seeds_alone_miss_the_true_gain_on_a_small_test_set():
    assert Study(20, 5).coverage(60)[0] < 0.7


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
    found = difference_of(labels, np.tile(labels, (20, 1)), np.tile(b, (20, 1))).estimate
    assert found.ci95[0] < 0 < found.mean == pytest.approx(0.4)


def test_one_seed_gives_the_interval_over_images_and_equal_predictions_give_none():
    labels, a, b = Study(2, 5).draw(np.random.default_rng(0))
    low, high = difference_of(labels, a[:1], b[:1]).estimate.ci95
    assert low < 100 * ((a[0] == labels).mean() - (b[0] == labels).mean()) < high
    assert difference_of(labels, a, a).estimate.ci95 is None


def test_a_group_of_classes_without_images_has_no_difference():
    assert difference_of(np.array([0, 1]), np.zeros((2, 2)), np.ones((2, 2)), "few", class_counts=[50, 50]) is None


@pytest.mark.parametrize("models", [Models(6, 5, lead=3.5), Models(10, 6, group=8)], ids=str)
def test_every_metrics_interval_covers_the_truth(models):
    found = models.coverage(100, [name for name, metric in METRICS.items() if not metric.half])
    assert {name: shares for name, shares in found.items() if min(shares) < 0.88} == {}


def test_thirty_right_answers_leave_room_for_mistakes():
    labels = np.arange(30) % 6
    scores = Scores(np.eye(6)[labels] * np.linspace(5, 9, 30)[:, None], labels)
    assert measured([scores], "top1").ci95 == pytest.approx((100 * stats.binomtest(30, 30).proportion_ci().low, 100))
    for name in ("balanced", "top5", "macro_f1", "nll", "ece"):
        low, high = measured([scores], name).ci95
        assert high - low > 0.05, name


def test_copies_in_one_group_count_once():
    labels, a, b = Study(1, 10).draw(np.random.default_rng(0))
    copies = np.repeat(np.arange(len(labels)), 9)
    once = measured([Scores(a[0], labels)], "balanced").ci95
    assert measured([Scores(a[0, copies], labels[copies], groups=copies)], "balanced").ci95 == pytest.approx(once)
    assert np.ptp(measured([Scores(a[0, copies], labels[copies])], "balanced").ci95) < np.ptp(once) / 2
    grouped = difference_of(labels[copies], a[:, copies], b[:, copies], groups=copies)
    assert grouped.estimate.ci95 == pytest.approx(difference_of(labels, a, b).estimate.ci95)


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

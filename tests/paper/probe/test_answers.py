"""The probe's rule, on predictions that are placed by hand and on made-up features."""

import numpy as np
import pytest

from skcl.paper.probe.answers import gain_in_words, knowledge_in_words
from skcl.paper.probe.evidence import LOSS, PRIOR, ProbePredictions, rarest
from skcl.paper.probe.gains import measure_gains
from skcl.paper.probe.knowledge import measure_knowledge
from tests.support.simulated_probes import World

CLASSES, IMAGES = 30, 20
LABELS = np.repeat(np.arange(CLASSES), IMAGES)
COUNTS = np.arange(2 * CLASSES, 0, -2)
# Each class's neighbours are the two beside it on a ring.
RING = np.cos(2 * np.pi / CLASSES * (np.arange(CLASSES)[:, None] - np.arange(CLASSES)))


def evidence(counts=COUNTS, mistaken=1, seeds=3, **right):
    """Each arm gets the first `right` images of a class right, or 10. It takes the rest for a class `mistaken` on."""
    predictions = {}
    for arm in (*vars(PRIOR).values(), *vars(LOSS).values()):
        hits = np.arange(len(LABELS)) % IMAGES < np.broadcast_to(right.get(arm, 10), CLASSES)[LABELS]
        predictions[arm] = np.tile(np.where(hits, LABELS, (LABELS + mistaken) % CLASSES), (seeds, 1))
    return ProbePredictions(LABELS, predictions, counts, RING, 2)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([9, 8, 7, 3, 2, 1], [4, 5]), ([9, 8, 2, 2, 2, 2], [2, 3, 4, 5]), ([9, 5, 5, 5, 5, 1], [5])],
)
def test_the_rarest_are_about_a_third_and_never_part_classes_of_one_size(counts, expected):
    assert np.flatnonzero(rarest(np.array(counts))).tolist() == expected


def test_only_groups_that_tell_something_are_kept():
    assert {name: part.sum() for name, part in evidence().groups.items()} == {
        "all": 30, "rarest": 10, "medium": 21, "few": 9,
    }  # fmt: skip
    assert list(evidence(np.full(CLASSES, 50)).groups) == ["all"]


def test_a_gain_on_the_rarest_classes_at_the_others_cost_by_hand():
    found = measure_gains(evidence(**{PRIOR.method: np.where(np.arange(CLASSES) < 20, 8, 14), PRIOR.control: 9}))
    gains = found[PRIOR]
    assert [(gains[name].over_baseline.mean, gains[name].over_control.mean) for name in ("all", "rarest")] == [
        pytest.approx((0, 5)),
        pytest.approx((20, 25)),
    ]
    assert gains["rarest"].adjusted_p == pytest.approx(4 * gains["rarest"].over_baseline.p)
    # Few gains as much, but was not chosen in advance.
    assert [name for name, gain in gains.items() if gain.is_shown] == ["rarest"]
    assert gain_in_words(PRIOR, gains).startswith(
        f"Yes, on the rarest classes. On all classes, {PRIOR.method} is +0.00"
    )
    assert gain_in_words(LOSS, found[LOSS]).startswith("Not shown. On all classes, skcl is +0.00 points (no spread")


@pytest.mark.parametrize(
    ("right", "reading"),
    [
        ({"skcl": 14, "skcl_shuffled": 14}, "not shown to be more than a lucky graph would give"),
        ({"skcl_shuffled": 6}, "not shown to be better than bcl"),
        ({"skcl": 6, "skcl_shuffled": 2}, "only does less harm"),
        ({"skcl": 6, "skcl_shuffled": 6}, "a loss against bcl"),
    ],
)
def test_a_gain_must_beat_both_the_baseline_and_the_control(right, reading):
    words = gain_in_words(LOSS, measure_gains(evidence(**right))[LOSS])
    assert words.startswith("Not shown.")
    assert reading in words


def test_a_graph_that_is_lucky_on_one_class_beats_its_baseline_and_not_its_control():
    gain = measure_gains(evidence(skcl=np.where(np.arange(CLASSES) == 29, 20, 10)))[LOSS]["rarest"]
    assert gain.over_baseline.mean == pytest.approx(gain.over_control.mean)
    assert (gain.over_baseline.sign, gain.over_control.sign, gain.is_shown) == (1, 0, False)


def test_more_seeds_that_repeat_each_other_narrow_no_interval():
    few, many = (measure_gains(evidence(seeds=seeds, graph_prior_counts=11))[PRIOR]["all"] for seeds in (2, 20))
    assert many.over_baseline.ci95 == pytest.approx(few.over_baseline.ci95)
    # One image in 20 gains 100, in each of 30 classes: the standard error is √(500 / 600).
    assert many.over_baseline.ci95[1] - 5 == pytest.approx(2.03 * np.sqrt(500 / 600), rel=0.01)


@pytest.mark.parametrize(("mistaken", "answer", "share"), [(1, "largely", 100), (7, "not shown", 0)])
def test_what_the_baseline_knows_by_hand(mistaken, answer, share):
    found = measure_knowledge(evidence(mistaken=mistaken))
    overall = found.groups["all"]
    assert (found.answer, overall.errors_on_edges.mean, overall.overlap.mean) == (answer, share, share / 2)
    assert (overall.ceiling, found.chance) == (50, pytest.approx(200 / 29))


def test_a_baseline_without_errors_gives_no_answer():
    assert knowledge_in_words(measure_knowledge(evidence(bcl=IMAGES))).startswith("No answer: bcl makes no error")


def test_a_graph_that_is_known_to_help_is_found():
    claims = World(0.8, seeds=20).claims(5)
    assert min(claims["graph adds"], claims["loss uses it"], claims["already known"]) >= 0.8


@pytest.mark.long
@pytest.mark.parametrize("cut", [True, False])
def test_a_graph_of_noise_is_seldom_said_to_help_or_to_be_known(cut):
    # At their levels of 2.5% and 5%, these bounds are passed 99 times in 100.
    claims = World(0, cut, seeds=5, classes=18, test_images=60).claims(60)
    assert claims["either gain"] <= 5 / 60
    assert claims["one interval above the control"] <= 5 / 60
    assert claims["already known"] <= 8 / 60

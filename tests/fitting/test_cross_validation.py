from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from skcl.fitting.candidates import Candidate, logits_of
from skcl.fitting.cross_validation import cross_validate, scorable_rows
from skcl.fitting.result import estimate_of
from skcl.methods.out_of_fold import fold_numbers
from skcl.scoring.images import measured
from skcl.scoring.scores import Scores

WIDTH = 12


@pytest.fixture
def candidate(fitted):
    """For any features of six classes."""

    def make(features, labels, groups=None, method="lda:LDA", **options):
        config = replace(fitted[2].config, method=method, options=options)
        return Candidate(config, torch.tensor(features, dtype=torch.float32), labels, groups)

    return make


def clusters(labels, generator, spread):
    return np.eye(WIDTH)[labels] + spread * generator.normal(size=(len(labels), WIDTH))


def test_no_label_has_a_say_in_the_scores_of_its_own_fold(candidate):
    generator, labels = np.random.default_rng(0), np.repeat(range(6), 10)
    features = [clusters(labels, generator, 0.7) for _ in range(4)]
    first = cross_validate([candidate(one, labels) for one in features])
    # All but one image of a fold become perfect for one candidate and useless for the others.
    watched, *others = np.flatnonzero(fold_numbers(labels, None) == 0)
    for best in range(4):
        changed = [one.copy() for one in features]
        for number, one in enumerate(changed):
            one[others] = 9 * np.eye(WIDTH)[(labels[others] + (number != best)) % 6]
        again = cross_validate([candidate(one, labels) for one in changed])
        assert again.winner is again.contenders[best]
        np.testing.assert_allclose(again.logits[watched], first.logits[watched], rtol=1e-4, atol=1e-5)


def test_the_interval_reaches_up_by_what_more_images_bring(candidate):
    labels = np.repeat(range(6), 2)
    found = cross_validate([candidate(clusters(labels, np.random.default_rng(0), 0.5), labels)])
    scores = Scores(found.logits, labels)
    # The two images of a class are one draw.
    plain = measured([Scores(found.logits, labels, groups=labels)], "balanced")
    widened = estimate_of(found, scores).metrics["balanced"]
    with_less = np.mean([100 * (answers.predictions == labels) for answers in found.with_less])
    assert (widened.value, widened.ci95[0]) == (plain.value, plain.ci95[0]) and with_less < plain.value
    assert widened.ci95[1] == pytest.approx(min(100, plain.ci95[1] + plain.value - with_less))


def test_two_groups_are_enough_and_a_class_within_one_is_not_scored(candidate):
    labels, groups = np.array([0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]), np.array([0, 1] * 5 + [0, 0])
    assert scorable_rows(labels, groups).tolist() == list(range(10))
    found = cross_validate([candidate(clusters(labels, np.random.default_rng(0), 0.01), labels, groups)])
    assert found.logits.argmax(axis=1).tolist() == labels[:10].tolist()


def test_logistic_is_scikit_learns_balanced_regression(candidate):
    labels = np.repeat(range(6), [40, 20, 10, 5, 3, 2])
    features = 7 * clusters(labels, np.random.default_rng(0), 0.6) + 3
    ours = candidate(features, labels, method="logistic:Logistic", penalty=0.1)
    centred = features - np.mean([features[labels == label].mean(axis=0) for label in range(6)], axis=0)
    inputs = centred / np.linalg.norm(centred, axis=1).mean()
    theirs = LogisticRegression(C=10, class_weight="balanced", tol=1e-8, max_iter=1000).fit(inputs, labels)
    shares = torch.tensor(logits_of(ours.trained(), ours.features)).softmax(dim=1)
    np.testing.assert_allclose(shares, theirs.predict_proba(inputs), atol=2e-3)

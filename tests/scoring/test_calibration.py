import numpy as np
import pytest
from scipy.special import softmax

from skcl.scoring.calibration import Likeliest, fit_temperature, log_prior, unsure_threshold

CLASSES = 30
EVEN, SKEWED = np.ones(CLASSES), 0.85 ** np.arange(CLASSES)


def draw(images, counts, seed, distance=2.5):
    """Gaussian classes, whose logits are exact where all classes are equally common."""
    generator = np.random.default_rng(seed)
    labels = generator.choice(CLASSES, images, p=counts / counts.sum())
    return distance * (distance * np.eye(CLASSES)[labels] + generator.normal(size=(images, CLASSES))), labels


@pytest.mark.parametrize("temperature", [0.2, 4])
def test_the_temperature_is_found_whatever_the_mix_of_the_images(temperature):
    logits, labels = draw(8000, SKEWED, 0)
    assert fit_temperature(temperature * logits, labels)[0] == pytest.approx(temperature, rel=0.06)


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = np.array([[1, 0, -np.inf], [0, 1, -np.inf]] * 4)
    temperature, _ = fit_temperature(logits, np.array([0, 1] * 4))
    # One label in ten is in doubt, and it is shared between the two classes.
    assert softmax(logits[0] / temperature)[0] == pytest.approx(0.95, abs=1e-3)


@pytest.mark.parametrize("counts", [EVEN, SKEWED[::-1]])
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_the_sure_answers_to_new_images_have_the_stated_error_rate(counts, rate):
    threshold = unsure_threshold(Likeliest.of(*draw(20000, 0.95 ** np.arange(CLASSES), 0)), counts, rate)
    logits, labels = draw(20000, counts, 1)
    shares = softmax(logits + log_prior(counts), axis=1)
    is_sure = shares.max(axis=1) >= threshold.confidence
    assert np.mean(shares.argmax(axis=1)[is_sure] != labels[is_sure]) == pytest.approx(rate, rel=0.3)
    assert 1 - is_sure.mean() == pytest.approx(threshold.unsure_share, abs=0.03)


def test_too_few_images_make_nothing_sure():
    def threshold(images, counts=(1.0, 1.0, 1.0)):
        labels = np.arange(images) % 2
        return unsure_threshold(Likeliest.of(5 * np.eye(3)[labels], labels), np.array(counts), 0.05)

    assert threshold(18) == threshold(100, (0, 0, 1.0)) == (np.inf, 1)
    assert threshold(20).unsure_share == 0

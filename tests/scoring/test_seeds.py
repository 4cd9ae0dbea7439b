import numpy as np
import pytest
from scipy import stats

from skcl.scoring.seeds import against_margin, estimate, holm, level, power, seeds_needed, welch
from tests.support.simulated_studies import verdicts_at_every_seed, verdicts_on_advice


def test_interval_by_hand():
    # Mean 2, SD 1, and t(0.975, 2) = 4.3027 from a printed table.
    result = estimate([1.0, 2.0, 3.0])
    assert (result.n, result.mean, result.sd) == (3, 2, 1)
    assert result.ci95 == pytest.approx((2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4)


def test_p_is_the_paired_t_tests():
    a, b = np.random.default_rng(0).normal(size=(2, 7))
    assert estimate(a - b).p == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_one_seed_gives_no_interval():
    result = estimate([0.4])
    assert (result.mean, result.sd, result.ci95, result.p) == (0.4, None, None, None)


def test_rounding_is_not_taken_for_a_tiny_spread():
    differences = [53.3 - 53.1, 0.3 - 0.1]
    assert differences[0] != differences[1]
    assert (estimate(differences).ci95, estimate(differences).p) == (None, None)


def test_unpaired_samples_get_welchs_interval():
    a, b = [50.1, 51.3, 52.0, 50.7], [49.0, 49.2, 49.1]
    expected = stats.ttest_ind(a, b, equal_var=False)
    assert welch(a, b).ci95 == pytest.approx(tuple(expected.confidence_interval()))
    assert welch(a, b).p == pytest.approx(expected.pvalue)
    assert welch(a, [49.0]).ci95 is welch([1, 1], [2, 2]).ci95 is None


def test_a_margin_is_judged_by_the_intervals_ends():
    # From -0.48 to +4.48.
    result = estimate([1.0, 2.0, 3.0])
    assert vars(against_margin(result.ci95, 4.5)) == {"gain": False, "no_gain": True, "no_loss": True}
    assert vars(against_margin(result.ci95, 0.4)) == {"gain": False, "no_gain": False, "no_loss": False}
    assert against_margin(estimate([5.0, 6.0, 7.0]).ci95, 3.5).gain


@pytest.mark.parametrize(("effect_size", "seeds"), [(0.2, 199), (0.5, 34), (0.8, 15), (1, 10), (2, 5), (50, 2)])
def test_seeds_needed_are_the_textbook_sizes(effect_size, seeds):
    assert seeds_needed(2 * effect_size, 2, planned=True) == seeds_needed(-effect_size, 1, planned=True) == seeds


@pytest.mark.parametrize("planned", [True, False])
def test_seeds_needed_is_the_fewest_that_reach_the_power(planned):
    for effect_size in np.geomspace(0.002, 30, 40):
        seeds = seeds_needed(effect_size, 1, planned)
        assert power(effect_size, seeds, level(seeds, planned)) >= 0.8
        assert seeds == 2 or power(effect_size, seeds - 1, level(seeds - 1, planned)) < 0.8


def test_power_agrees_with_simulation():
    samples = np.random.default_rng(0).normal(1.5, 1, (20_000, 6))
    assert power(1.5, 6) == pytest.approx((stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05).mean(), abs=0.01)


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (1, 0), (1, None)])
def test_no_seed_count_without_an_effect_or_a_spread(mean, sd):
    assert seeds_needed(mean, sd, planned=True) is None


def test_a_look_after_every_seed_keeps_false_verdicts_rare_and_finds_a_real_effect():
    assert verdicts_at_every_seed(0, 10_000, 100).any(axis=1).mean() <= 0.06
    assert verdicts_at_every_seed(0.7, 10_000, 20).any(axis=1).mean() >= 0.6
    assert verdicts_at_every_seed(0, 10_000, 10, planned=True).any(axis=1).mean() > 0.15


def test_following_the_advice_keeps_false_verdicts_rare_and_finds_a_real_effect():
    assert verdicts_on_advice(0, 500, 60) <= 0.06
    assert verdicts_on_advice(0.7, 100, 60) >= 0.8


def test_holm_by_hand():
    # Sorted: 0.005 × 4, 0.01 × 3, 0.03 × 2, and 0.04 × 1 raised to the one before.
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.03, 0.06, None, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1, 1]

"""Statistics over seeds: pure functions on arrays."""

import math
import warnings
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

ALPHA = 0.05
POWER = 0.8
# Points. Anything smaller is rounding: 53.3 - 53.1 and 52.3 - 52.1 are one difference.
ROUNDING = 1e-9
_MOST_SEEDS = 2**40


@dataclass(frozen=True)
class Estimate:
    """A mean difference. One seed gives no `sd`, and without any spread there is no `ci95` and no `p`.

    `freedom` is the degrees of freedom of a t test over seeds alone.
    """

    n: int
    mean: float
    sd: float | None = None
    ci95: tuple[float, float] | None = None
    p: float | None = None
    freedom: float | None = None

    def interval(self, level: float) -> tuple[float, float] | None:
        """What a t test at `level` does not reject. An estimate that is no t test's has only its 95% interval."""
        if self.ci95 is None or self.freedom is None:
            return self.ci95
        widening = float(special.stdtrit(self.freedom, level / 2) / special.stdtrit(self.freedom, ALPHA / 2))
        half_width = (self.ci95[1] - self.mean) * widening
        return self.mean - half_width, self.mean + half_width

    @property
    def standard_error(self) -> float | None:
        return None if self.sd is None else self.sd / math.sqrt(self.n)

    @property
    def sign(self) -> int:
        """1 for a gain that the interval shows, -1 for a loss, and otherwise 0."""
        return 0 if self.ci95 is None else (self.ci95[0] > 0) - (self.ci95[1] < 0)


@dataclass(frozen=True)
class MarginTest:
    """What an interval shows about a margin: a larger `gain`, or that there is no gain or no loss as large."""

    gain: bool
    no_gain: bool
    no_loss: bool


def mean_sd(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean and the sample standard deviation, which one value does not have."""
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None


def estimate(differences: Sequence[float]) -> Estimate:
    """The mean of one or more paired differences, its 95% t interval, and the two-sided t test against zero."""
    n = len(differences)
    mean, sd = mean_sd(differences)
    mean = 0.0 if abs(mean) < ROUNDING else mean
    if sd is None or sd < ROUNDING:
        return Estimate(n, mean, sd and 0.0)
    error = sd / math.sqrt(n)
    half_width = float(-special.stdtrit(n - 1, ALPHA / 2)) * error
    p = float(2 * special.stdtr(n - 1, -abs(mean) / error))
    return Estimate(n, mean, sd, (mean - half_width, mean + half_width), p, n - 1)


def welch(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """The difference between two independent samples' means. `n` is the smaller one's size, and there is no `sd`."""
    n, mean = min(len(a), len(b)), float(np.mean(a) - np.mean(b))
    mean = 0.0 if abs(mean) < ROUNDING else mean
    if n < 2 or max(np.ptp(a), np.ptp(b)) < ROUNDING:
        return Estimate(n, mean)
    # It takes longer to import than most comparisons take.
    from scipy import stats

    with warnings.catch_warnings():
        # SciPy warns of a side whose runs all agree, as those of a closed-form method do.
        warnings.filterwarnings("ignore", "Precision loss", RuntimeWarning)
        test = stats.ttest_ind(a, b, equal_var=False)
    low, high = test.confidence_interval(1 - ALPHA)
    return Estimate(n, mean, None, (float(low), float(high)), float(test.pvalue), float(test.df))


def level(seeds: int, planned: bool) -> float:
    """The p-value below which a difference over this many seeds gets a verdict.

    With a number of seeds that was fixed beforehand, that is 5%. Otherwise one may look after every seed and stop at
    any verdict, so the 5% are spread over all looks. Most of them go to 10 to 20 seeds, where a modest effect first
    shows, and the rest fall so fast that no number of further looks adds much. `benchmarks/adding_seeds.py` has the
    rates.
    """
    if planned:
        return ALPHA
    if seeds <= 2:
        return 0.001
    return max(0.005, 0.01 * seeds / 20) if seeds <= 20 else 0.01 * (20 / seeds) ** 3


def against_margin(bounds: tuple[float, float], margin: float) -> MarginTest:
    """`bounds` is the interval of a gain. Each answer is a one-sided test at half of that interval's level."""
    low, high = bounds
    return MarginTest(gain=low > margin, no_gain=high < margin, no_loss=low > -margin)


def power(effect_size: float, n: int, alpha: float = ALPHA) -> float:
    """The chance that a paired t test on `n` seeds finds an effect of `effect_size` SDs, with the right sign."""
    critical, shift = -special.stdtrit(n - 1, alpha / 2), abs(effect_size) * math.sqrt(n)
    found = float(special.nctdtr(n - 1, -shift, -critical))
    # SciPy gives NaN far out in either tail.
    return float(shift > critical) if math.isnan(found) else found


def seeds_needed(mean: float, sd: float | None, planned: bool, candidates: int = 1) -> int | None:
    """The fewest paired seeds that get a verdict on a true difference of `mean` 80% of the time.

    `candidates` is the number of variants for which the verdict is corrected. None without an effect or a spread.
    """
    if not mean or not sd:
        return None

    def suffice(n: int) -> bool:
        return power(mean / sd, n, level(n, planned) / candidates) >= POWER

    most = 2
    while not suffice(most):
        most *= 2
        if most > _MOST_SEEDS:
            return None
    return bisect_left(range(most), True, lo=max(2, most // 2), key=suffice)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values, in the given order. A comparison without a test is not part of the family."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - rank) * p))
        adjusted[index] = highest
    return adjusted

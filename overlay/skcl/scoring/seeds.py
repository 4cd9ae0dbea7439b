"""Statistics over seeds: pure functions on arrays."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

ALPHA = 0.05
POWER = 0.8
# Points. Anything smaller is rounding: 53.3 - 53.1 and 52.3 - 52.1 are one difference.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A mean difference. One seed gives no `sd`, and without any spread there is no `ci95` and no `p`."""

    n: int
    mean: float
    sd: float | None = None
    ci95: tuple[float, float] | None = None
    p: float | None = None

    @property
    def standard_error(self) -> float | None:
        return None if self.sd is None else self.sd / math.sqrt(self.n)

    @property
    def sign(self) -> int:
        """1 for a gain that the interval shows, -1 for a loss, and otherwise 0."""
        return 0 if self.ci95 is None else (self.ci95[0] > 0) - (self.ci95[1] < 0)


@dataclass(frozen=True)
class MarginTest:
    """What a 95% interval shows about a margin: a larger `gain`, or that there is no gain or no loss as large."""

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
    return Estimate(n, mean, sd, *_t_test(mean, sd / math.sqrt(n), n - 1))


def welch(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """The difference between two independent samples' means. `n` is the smaller one's size, and there is no `sd`."""
    n, mean = min(len(a), len(b)), float(np.mean(a) - np.mean(b))
    mean = 0.0 if abs(mean) < ROUNDING else mean
    if n < 2:
        return Estimate(n, mean)
    x, y = (float(np.var(sample, ddof=1)) / len(sample) for sample in (a, b))
    if (error := math.sqrt(x + y)) < ROUNDING:
        return Estimate(n, mean)
    return Estimate(n, mean, None, *_t_test(mean, error, (x + y) ** 2 / (x**2 / (len(a) - 1) + y**2 / (len(b) - 1))))


def against_margin(result: Estimate, margin: float) -> MarginTest:
    """Each answer is a one-sided test at 2.5%. Without an interval, nothing is shown."""
    low, high = result.ci95 or (-math.inf, math.inf)
    return MarginTest(gain=low > margin, no_gain=high < margin, no_loss=low > -margin)


def power(effect_size: float, n: int) -> float:
    """The chance that a paired t test on `n` seeds finds an effect of `effect_size` SDs, with the right sign."""
    return float(stats.nct.sf(stats.t.isf(ALPHA / 2, n - 1), n - 1, abs(effect_size) * math.sqrt(n)))


def seeds_needed(mean: float, sd: float | None) -> int | None:
    """The fewest paired seeds that resolve a true difference of `mean` at 80% power. None without effect or spread."""
    if not mean or not sd:
        return None
    effect_size = abs(mean) / sd
    # A test that knew the SD would need this many, and the t test needs at most a few more.
    known_sd = ((stats.norm.isf(ALPHA / 2) + stats.norm.ppf(POWER)) / effect_size) ** 2
    fewest = max(2, math.floor(known_sd))
    return fewest + bisect_left(range(4), True, key=lambda extra: power(effect_size, fewest + extra) >= POWER)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values, in the given order. A comparison without a test is not part of the family."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - rank) * p))
        adjusted[index] = highest
    return adjusted


def _t_test(mean: float, error: float, freedom: float) -> tuple[tuple[float, float], float]:
    half_width = float(-special.stdtrit(freedom, ALPHA / 2)) * error
    return (mean - half_width, mean + half_width), float(2 * special.stdtr(freedom, -abs(mean) / error))

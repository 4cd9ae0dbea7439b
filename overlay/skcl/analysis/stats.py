"""Statistics of differences paired by seed: pure functions on arrays."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

ALPHA = 0.05
POWER = 0.8
# Points. Anything smaller is rounding: 53.3 - 53.1 and 52.3 - 52.1 are one difference.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A mean difference. One seed gives no `sd` and no `ci95`; differences without any spread give no `p`."""

    n: int
    mean: float
    sd: float | None = None
    ci95: tuple[float, float] | None = None
    p: float | None = None

    @property
    def standard_error(self) -> float | None:
        return None if self.sd is None else self.sd / math.sqrt(self.n)


def mean_sd(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean and the sample standard deviation, which one value does not have."""
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None


def estimate(differences: Sequence[float]) -> Estimate:
    """The mean of one or more paired differences, its 95% t interval, and the two-sided t test against zero."""
    n = len(differences)
    mean, sd = mean_sd(differences)
    mean = 0.0 if abs(mean) < _ROUNDING else mean
    if sd is None:
        return Estimate(n, mean)
    if sd < _ROUNDING:
        return Estimate(n, mean, 0.0, (mean, mean))
    error = sd / math.sqrt(n)
    margin = float(stats.t.isf(ALPHA / 2, n - 1)) * error
    return Estimate(n, mean, sd, (mean - margin, mean + margin), float(2 * stats.t.sf(abs(mean) / error, n - 1)))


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

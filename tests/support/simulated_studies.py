"""Made-up answers of two methods whose true figures are known, and made-up studies that add seeds."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import special

from skcl.scoring.images import measured, paired_difference
from skcl.scoring.metrics import METRICS
from skcl.scoring.scores import Scores
from skcl.scoring.seeds import estimate, level, seeds_needed


def misses(bounds, truth):
    """No interval is no claim."""
    return bounds is not None and not bounds[0] <= truth <= bounds[1]


@dataclass(frozen=True)
class Study:
    """An image is right when a sum of normal terms is above zero.

    The terms are its class's ease, the method's `gain`, the image's own ease (SD 1), how the method suits the image
    (`by_image`), the run's luck (`by_run`), and the run's luck on that image (`by_both`).
    """

    seeds: int
    images: int
    classes: int = 30
    gain: float = 0.1
    by_image: float = 0.3
    by_run: float = 0.02
    by_both: float = 0.3

    @property
    def ease(self):
        return np.linspace(1.5, -0.5, self.classes)

    @property
    def true_gain(self):
        spread = np.sqrt(1 + self.by_image**2 + self.by_run**2 + self.by_both**2)
        return 100 * (special.ndtr((self.ease + self.gain) / spread) - special.ndtr(self.ease / spread)).mean()

    def draw(self, generator):
        """Labels [N], and each side's predictions [S, N]."""
        labels = np.repeat(np.arange(self.classes), self.images)
        shared = self.ease[labels] + generator.normal(size=len(labels))

        def side(gain):
            score = shared + gain + generator.normal(0, self.by_image, len(labels))
            score = score + generator.normal(0, self.by_run, (self.seeds, 1))
            return np.where(score + generator.normal(0, self.by_both, score.shape) > 0, labels, labels + 1)

        return labels, side(self.gain), side(0)

    def coverage(self, repeats):
        """How often each interval holds the true gain: over seeds, and over seeds and images."""
        generator, missed = np.random.default_rng(0), np.zeros(2)
        for _ in range(repeats):
            labels, a, b = self.draw(generator)
            over_seeds = estimate((100 * ((a == labels).mean(axis=1) - (b == labels).mean(axis=1))).tolist())
            intervals = (over_seeds.ci95, difference_of(labels, a, b, "balanced").estimate.ci95)
            missed += [misses(bounds, self.true_gain) for bounds in intervals]
        return 1 - missed / repeats


def difference_of(labels, a, b, metric="top1", **known):
    """From each side's predictions [S, N]."""
    return paired_difference(*([Scores(row, labels, **known) for row in side] for side in (a, b)), metric)


@dataclass(frozen=True)
class Models:
    """Two models' logits: normal noise, mostly shared, and a lead for the true class that is larger in the head.

    The first class has `draws` draws, and the last `tail` times fewer. A draw is `group` images that are much alike.
    A `sharpness` of 1 is near to calibrated, and A is a little better than B.
    """

    classes: int
    draws: int
    lead: float = 2.0
    sharpness: float = 1.0
    tail: float = 1.0
    group: int = 1
    more: int = 1

    def draw(self, generator):
        sizes = np.geomspace(self.draws, self.draws / self.tail, self.classes).round().astype(int) * self.more
        labels = np.repeat(np.arange(self.classes), sizes * self.group)
        groups = np.arange(len(labels)) // self.group
        leads = (self.lead * np.linspace(1.2, 0.8, self.classes))[labels, None] * np.eye(self.classes)[labels]
        shared = 0.9 * generator.normal(size=(sizes.sum(), self.classes))[groups]
        known = {
            "class_counts": np.geomspace(500, 5, self.classes).round(),
            "groups": groups if self.group > 1 else None,
        }
        return [
            Scores(
                (shared + generator.normal(0, 0.436, shared.shape) + leads * x) * self.lead * self.sharpness,
                labels,
                **known,
            )
            for x in (1.1, 1)
        ]

    def coverage(self, repeats, metrics):
        """For each metric, how often the interval holds the truth: of A alone, and of A minus B."""
        generator, missed = np.random.default_rng(0), {name: np.zeros(2) for name in metrics}
        for _ in range(repeats):
            a, b = self.draw(generator)
            for name in metrics:
                x, y = _truth(self)[name]
                both = paired_difference([a], [b], name).estimate
                missed[name] += [misses(measured([a], name).ci95, x), misses(both.ci95, x - y)]
        return {name: 1 - count / repeats for name, count in missed.items()}


@cache
def _truth(models):
    """Each metric of both models, on a test set that is hundreds of times as large."""
    sides = replace(models, group=1, more=max(100, 2_000_000 // (models.classes**2 * models.draws))).draw(
        np.random.default_rng(1)
    )
    return {name: [metric.value(side) for side in sides] for name, metric in METRICS.items()}


def verdicts_at_every_seed(effect, studies, most_seeds, planned=False):
    """bool [studies, most_seeds + 1]: whether a look at that many seeds gives a verdict. `effect` is in SDs."""
    differences, n = np.random.default_rng(0).normal(effect, 1, (studies, most_seeds)), np.arange(2, most_seeds + 1)
    means = differences.cumsum(axis=1)[:, 1:] / n
    variances = ((differences**2).cumsum(axis=1)[:, 1:] - n * means**2) / (n - 1)
    critical = -special.stdtrit(n - 1, np.array([level(seeds, planned) for seeds in n]) / 2)
    return np.pad(n * means**2 > critical**2 * variances, ((0, 0), (2, 0)))


def verdicts_on_advice(effect, studies, most_seeds):
    """The share of studies with a verdict, when each starts with three seeds and trains as many as it is told."""
    generator, verdicts = np.random.default_rng(0), 0
    for differences in generator.normal(effect, 1, (studies, most_seeds)):
        seeds = 3
        while (found := estimate(differences[:seeds])).p >= level(seeds, planned=False) and seeds < most_seeds:
            seeds = min(most_seeds, max(seeds + 1, seeds_needed(found.mean, found.sd, planned=False) or most_seeds))
        verdicts += found.p < level(seeds, planned=False)
    return verdicts / studies

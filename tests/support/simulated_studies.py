"""Made-up predictions of two methods whose true difference is known."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from skcl.scoring.images import accuracy_gain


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
        return 100 * (ndtr((self.ease + self.gain) / spread) - ndtr(self.ease / spread)).mean()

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
        """How often each interval holds the true gain: over seeds, and over seeds and images. None is no claim."""
        generator, misses = np.random.default_rng(0), np.zeros(2)
        for _ in range(repeats):
            found = accuracy_gain(*self.draw(generator), "balanced")
            intervals = (found.over_seeds.ci95, found.over_seeds_and_images.ci95)
            misses += [bounds is not None and not bounds[0] <= self.true_gain <= bounds[1] for bounds in intervals]
        return 1 - misses / repeats

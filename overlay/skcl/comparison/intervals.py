"""One arm's figure with an interval that covers both its seeds and the draw of the test images."""

import math

from skcl.comparison.results import Arm
from skcl.scoring.alignment import OtherImages, aligned
from skcl.scoring.figures import figure
from skcl.scoring.images import Measured, measured
from skcl.scoring.metrics import METRICS
from skcl.scoring.seeds import estimate


def arm_figure(arm: Arm, metric: str) -> Measured | None:
    """The mean over seeds. The interval covers what is known: the seeds given two, and the images given scores.

    The two parts add in squares. Each holds the noise of one seed on one image, so the sum errs on the wide side.
    """
    if not (values := arm.values(metric)):
        return None
    over_seeds, over_images = estimate(values), _over_images(arm, metric)
    mean, by_seed = over_seeds.mean, over_seeds.ci95[1] - over_seeds.mean if over_seeds.ci95 else 0.0
    if not (over_images and over_images.ci95):
        return Measured(mean, over_seeds.ci95)
    below, above = (math.hypot(by_seed, bound - over_images.value) for bound in over_images.ci95)
    highest = 100.0 if figure(metric).definition.unit == "percent" else math.inf
    return Measured(mean, (max(0.0, mean - below), min(highest, mean + above)))


def _over_images(arm: Arm, metric: str) -> Measured | None:
    name, scores = figure(metric).metric, arm.scores(figure(metric).split)
    try:
        return measured(aligned(scores), name) if scores and name in METRICS else None
    except OtherImages:
        return None

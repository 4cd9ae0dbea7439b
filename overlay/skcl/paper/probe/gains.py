"""Does a method gain from what the graph means? The probe's second and third questions: pure functions on arrays.

The rule is fixed before any run. A gain is claimed only where the method beats both its baseline and the shuffled
graph. There are four such claims: by two methods, on all classes and on the rarest. Holm's correction covers them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skcl.paper.probe.evidence import LOSS, PRIOR, ProbePredictions, Trio, rarest
from skcl.scoring.images import class_means, two_way_estimate
from skcl.scoring.seeds import ALPHA, Estimate, holm

MAIN_GROUPS = ("all", "rarest")


@dataclass(frozen=True)
class Gain:
    """In points of balanced accuracy, on one group of classes. Only a main group has an `adjusted_p`."""

    over_baseline: Estimate
    over_control: Estimate
    adjusted_p: float | None = None

    @property
    def p(self) -> float:
        """Both tests must pass, so the larger p-value stands for the two, with no correction between them."""
        return max((one.p or 0) if one.ci95 and one.mean > 0 else 1 for one in (self.over_baseline, self.over_control))

    @property
    def is_shown(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < ALPHA


def measure_gains(evidence: ProbePredictions, trios: Sequence[Trio] = (PRIOR, LOSS)) -> dict[Trio, dict[str, Gain]]:
    """For each method, by group of classes."""
    groups = evidence.groups
    gains = {trio: {name: _gain(evidence, trio, part) for name, part in groups.items()} for trio in trios}
    claims = [(found, name) for found in gains.values() for name in MAIN_GROUPS if name in groups]
    for (found, name), p in zip(claims, holm([found[name].p for found, name in claims]), strict=True):
        found[name] = Gain(found[name].over_baseline, found[name].over_control, p)
    return gains


def balanced_accuracy(evidence: ProbePredictions, arm: str, members: np.ndarray) -> float:
    """In percent, over the classes of the mask `members`, as the mean over seeds."""
    return float(class_means(*_hits(evidence, arm, members)).mean())


def _gain(evidence: ProbePredictions, trio: Trio, members: np.ndarray) -> Gain:
    (baseline, labels), (method, _), (control, _) = (_hits(evidence, arm, members) for arm in vars(trio).values())
    weights = 1 / np.bincount(labels)[labels] / members.sum()
    # A graph of pure noise also suits some classes by luck. The shuffles average their luck away, while the real
    # graph keeps its own on every seed and image. So against the control, the classes count as a sample too:
    # the rarest and the others each as their own, since a true gain differs between the two.
    over_classes = two_way_estimate(class_means(method - control, labels), rarest(evidence.class_counts)[members])
    either = two_way_estimate(method - control, labels, weights), over_classes
    wider = max(either, key=lambda one: one.ci95[1] - one.ci95[0] if one.ci95 else 0)
    return Gain(two_way_estimate(method - baseline, labels, weights), wider)


def _hits(evidence: ProbePredictions, arm: str, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[S, n], 100 where the arm is right, and the labels [n], for the test images of these classes."""
    kept = members[evidence.labels]
    return 100.0 * (evidence.predictions[arm][:, kept] == evidence.labels[kept]), evidence.labels[kept]

"""Does a model that never saw the graph already know it? The probe's first question: pure functions on arrays."""

from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from skcl.graph.confusion import confusion_matrix
from skcl.graph.neighbours import top_neighbours
from skcl.paper.probe.evidence import LOSS, ProbePredictions
from skcl.paper.redundancy.measure import as_share, errors_on_edges, measure
from skcl.paper.redundancy.verdict import how_well_known
from skcl.scoring.seeds import ALPHA, Estimate, estimate

SHUFFLES = 1999


@dataclass(frozen=True)
class Known:
    """One group's edges, in percent and as means over seeds. `skcl.paper.redundancy.measure` defines each.

    The interval of `overlap` is over seeds, and that of `errors_on_edges` over seeds and test images.
    """

    overlap: Estimate
    ceiling: float
    errors_on_edges: Estimate | None


@dataclass(frozen=True)
class Knowledge:
    """`p` is the share of shuffled graphs whose edges hold as many of the errors as the real graph's do."""

    k: int
    chance: float
    p: float
    groups: dict[str, Known]

    @property
    def answer(self) -> Literal["largely", "partly", "not shown"]:
        overall = self.groups["all"]
        return how_well_known(overall.overlap.mean, overall.ceiling, self.chance) if self.p < ALPHA else "not shown"


def measure_knowledge(evidence: ProbePredictions) -> Knowledge:
    labels, predictions, similarity = evidence.labels, evidence.predictions[LOSS.baseline], evidence.similarity
    classes, groups = len(similarity), evidence.groups
    by_seed = [measure(similarity, confusion_matrix(labels, row, classes), evidence.k, groups) for row in predictions]

    def known(name: str) -> Known:
        parts, kept = [part for found in by_seed if (part := found.groups[name])], groups[name][labels]
        on_edges = errors_on_edges(similarity, evidence.k, labels[kept], predictions[:, kept])
        overlap = as_share(estimate([part.percent for part in parts]))
        return Known(overlap, fmean(part.ceiling for part in parts), on_edges)

    pooled = confusion_matrix(np.tile(labels, len(predictions)), predictions.ravel(), classes)
    p = _permutation_p(pooled, top_neighbours(similarity, evidence.k))
    return Knowledge(by_seed[0].k, by_seed[0].chance, p, {name: known(name) for name in groups})


def _permutation_p(confusion: np.ndarray, neighbours: np.ndarray) -> float:
    """Errors crowd onto a few pairs, which any graph may hit by luck. An interval over images cannot tell that."""

    def on_edges(places: np.ndarray) -> int:
        return int(confusion[places[:, None], places[neighbours]].sum())

    generator, real = np.random.default_rng(0), on_edges(np.arange(len(confusion)))
    as_many = sum(on_edges(generator.permutation(len(confusion))) >= real for _ in range(SHUFFLES))
    return (1 + as_many) / (1 + SHUFFLES)

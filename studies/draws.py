"""What the studies' tables share: each seed's scores, and a gain with its interval."""

from collections.abc import Sequence
from dataclasses import replace

from skcl.output.table import Kind, Table
from skcl.output.text import interval, signed
from skcl.paper.probe.evidence import ProbePredictions
from skcl.paper.probe.gains import balanced_accuracy


def seed_scores(evidence: ProbePredictions, seeds: Sequence[int]) -> Table:
    """The balanced accuracy of each arm and seed, by group of classes."""
    rows = []
    for arm, predictions in evidence.predictions.items():
        for seed, row in zip(seeds, predictions, strict=True):
            alone = replace(evidence, predictions={arm: row[None]})
            rows.append([arm, seed, *(balanced_accuracy(alone, arm, part) for part in evidence.groups.values())])
    columns: dict[str, Kind] = {"variant": "text", "seed": "count", **dict.fromkeys(evidence.groups, "score")}
    return Table("scores", "", "", columns, rows)


def gain_cell(difference: float, ci95: tuple[float, float] | None) -> str:
    return signed(difference) + (f" ({interval(ci95)})" if ci95 else "")

"""The paper's figures on the graph itself: what a model knows of it (section 4.4), and how it is rewired (4.5)."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from skcl.comparison.groups import Group
from skcl.comparison.results import Arm
from skcl.errors import UserError
from skcl.graph.neighbours import NEIGHBOURS
from skcl.output.table import Kind, Table, filled_table
from skcl.paper.redundancy.inputs import graph_of, run_evidence
from skcl.paper.redundancy.measure import Redundancy, measure
from skcl.paper.tables import is_papers_setting
from skcl.runs.folder import RunFolder
from skcl.scoring.seeds import mean_sd

# A baseline, and the variants that add the graph to it.
_WITHOUT_AND_WITH = {"bcl": ("skcl",), "concutmix": ("skcl_full05", "skcl_full")}
# What the paper gives in its text, for its own framework on CIFAR-100-LT.
_PAPERS_OVERLAP = {"bcl": 41.2, "skcl": 44.3}
_PAPERS_REWIRING = 40.0


def overlap_table(groups: Sequence[Group]) -> Table | None:
    """Each baseline and its variant with the graph, both measured against that variant's graph."""
    rows = []
    for group in groups:
        for without, variants in _WITHOUT_AND_WITH.items():
            with_graph = next(filter(None, map(group.variant, variants)), None)
            if with_graph is None:
                continue
            for arm in filter(None, (group.variant(without), with_graph)):
                if found := _measured(arm, with_graph):
                    on_edges = [share for one in found if (share := one.overall.errors_on_edges) is not None]
                    rows.append([
                        group.title, arm.label, "with" if arm is with_graph else "without", len(found),
                        mean_sd([one.overall.percent for one in found]), fmean(one.overall.ceiling for one in found),
                        mean_sd(on_edges) if on_edges else None, found[0].chance,
                        _PAPERS_OVERLAP.get(arm.variant) if is_papers_setting(group) else None,
                    ])  # fmt: skip
    columns: dict[str, Kind] = {
        "Group": "text", "Variant": "text", "Graph": "text", "Seeds": "count", "Overlap": "spread",
        "Ceiling": "score", "Errors on edges": "spread", "Chance": "score", "Paper's overlap": "score",
    }  # fmt: skip
    caption = (
        "In percent, mean ± SD over seeds, of the weights that were kept. Overlap is the share of the graph's edges "
        "that are among their class's top confusions, and the ceiling the highest that the errors allow. Chance is the "
        "share of errors that a random graph's edges would hold. The paper's figures are for its own descriptions."
    )
    return filled_table("overlap", "Overlap without and with the graph", caption, columns, rows)


def rewiring_table(groups: Sequence[Group]) -> Table | None:
    rows = []
    for group in groups:
        for arm in group.finished:
            if runs := [run.rewired for run in arm.runs.values() if run.rewired]:
                later = [fmean(shares[1:]) for shares in runs if shares[1:]]
                figures = mean_sd([shares[0] for shares in runs]), mean_sd(later) if later else None
                paper = _PAPERS_REWIRING if is_papers_setting(group) and arm is group.variant("adapt") else None
                rows.append([group.title, arm.label, len(runs), *figures, paper])
    columns: dict[str, Kind] = {
        "Group": "text", "Variant": "text", "Seeds": "count", "First refresh": "spread",
        "Each later one": "spread", "Paper's first, about": "score",
    }  # fmt: skip
    caption = (
        "The percentage of edges that an adaptive graph changes, mean ± SD over seeds: at its first refresh from "
        "the language graph, and at each later one from the refresh before."
    )
    return filled_table("rewiring", "Edges that the adaptive graph rewires", caption, columns, rows)


def _measured(arm: Arm, with_graph: Arm) -> list[Redundancy]:
    """One for each run with predictions. Empty if the graph is not stored."""
    for source in with_graph.runs.values():
        with contextlib.suppress(UserError):
            if source.config:
                graph, k = (
                    graph_of(RunFolder(Path(source.where)), source.config),
                    source.config.values.get("neighbours") or NEIGHBOURS,
                )
                runs = [(run.config, run.scores["test"]) for run in arm.runs.values() if run.config and run.scores]
                evidence = (run_evidence(config, stored, graph) for config, stored in runs)
                return [measure(one.similarity, one.confusion, k, {}) for one in evidence]
    return []

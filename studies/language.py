"""What names, descriptions and the graph add over `lda_counts`: the study that README.md here plans.

    python studies/language.py groceries=FOLDER butterflies=FOLDER

Running it again fits only what is missing. It writes each draw's scores and the gains to OUT/summary.
"""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import skcl
from skcl.graph.embedding import MINILM
from skcl.graph.neighbours import NEIGHBOURS
from skcl.graph.storage import load_graph
from skcl.output.table import Kind, Table, as_csv, as_markdown
from skcl.output.text import interval, signed
from skcl.paper.probe.evidence import ProbePredictions, Trio
from skcl.paper.probe.gains import MAIN_GROUPS, balanced_accuracy, measure_gains
from skcl.scoring.seeds import Estimate
from skcl.sweep.probe import graph_from_descriptions

DESCRIPTIONS = Path(__file__).parent / "descriptions"
CUT = {"max_per_class": 60, "imbalance": 30, "subset_per_seed": True}
DATA: dict[str, dict[str, Any]] = {"groceries": {"classes": "leaf"}, "butterflies": {}}
# Each arm's variant and changes.
ARMS: dict[str, tuple[str, dict[str, Any]]] = {
    "lda_counts": ("lda_counts", {}),
    "names": ("text_prior", {}),
    "names_shuffled": ("text_prior", {"shuffle_text": True}),
    "descriptions": ("text_prior", {"text": "descriptions"}),
    "descriptions_shuffled": ("text_prior", {"text": "descriptions", "shuffle_text": True}),
    "graph": ("graph_prior_counts", {}),
    "graph_shuffled": ("graph_prior_counts", {"shuffle_graph": True}),
    "lda": ("lda", {}),
    "graph_prior": ("graph_prior", {}),
}
CLAIMS = [Trio("lda_counts", name, f"{name}_shuffled") for name in ("names", "descriptions", "graph")]


def fit_arms(folder: str, graph: str, options: Mapping[str, Any]) -> ProbePredictions:
    runs = {}
    for arm, (variant, changes) in ARMS.items():
        its_graph = graph if arm.startswith(("graph", "descriptions")) else None
        runs[arm] = skcl.train(variant, folder, name=arm, graph=its_graph, set=changes, **options)
    first = runs["lda_counts"][0]
    predictions = {arm: np.array([run.scores().predictions for run in its]) for arm, its in runs.items()}
    names, counts = first.config.data.class_names, np.array(first.config.data.class_counts)
    similarity = load_graph(Path(graph)).aligned(names).similarity[: len(names), : len(names)]
    return ProbePredictions(first.scores().labels, predictions, counts, similarity, NEIGHBOURS)


def draw_scores(evidence: ProbePredictions) -> Table:
    rows = []
    for arm, predictions in evidence.predictions.items():
        for seed, row in enumerate(predictions):
            alone = replace(evidence, predictions={arm: row[None]})
            rows.append([arm, seed, *(balanced_accuracy(alone, arm, evidence.groups[name]) for name in MAIN_GROUPS)])
    columns: dict[str, Kind] = {"variant": "text", "seed": "count", **dict.fromkeys(MAIN_GROUPS, "score")}
    return Table("scores", "", "", columns, rows)


def gain_table(name: str, evidence: ProbePredictions) -> Table:
    def cell(result: Estimate) -> str:
        return signed(result.mean) + (f" ({interval(result.ci95)})" if result.ci95 else "")

    rows = []
    for trio, gains in measure_gains(evidence, CLAIMS).items():
        cells = [
            cell(side) for group in MAIN_GROUPS for side in (gains[group].over_baseline, gains[group].over_control)
        ]
        shown = ", ".join(group for group in MAIN_GROUPS if gains[group].is_shown)
        rows.append([f"{name}, {trio.method}", *cells, shown or "none"])
    sides = [f"{group.capitalize()}: against {side}" for group in MAIN_GROUPS for side in ("lda_counts", "shuffled")]
    columns: dict[str, Kind] = dict.fromkeys(["Data and language", *sides, "Gain shown on"], "text")
    return Table(name, f"What language adds on the {name}", "In points, with 95% intervals.", columns, rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", metavar="NAME=FOLDER", help=f"NAME is {' or '.join(DATA)}")
    parser.add_argument("--backbone", default="google/siglip-base-patch16-224")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--out", type=Path, default=Path("language"))
    asked = parser.parse_args(arguments)
    sets = [entry.partition("=")[::2] for entry in asked.sets]
    if not all(name in DATA and folder for name, folder in sets):
        parser.error(f"Give each data set as NAME=FOLDER, where NAME is {' or '.join(DATA)}.")
    (summary := asked.out / "summary").mkdir(parents=True, exist_ok=True)
    for name, folder in sets:
        graph = graph_from_descriptions(DESCRIPTIONS / f"{name}.csv", MINILM, asked.out)
        options = {"backbone": asked.backbone, "seeds": range(asked.draws), "out": asked.out / name}
        evidence = fit_arms(folder, graph, options | CUT | DATA[name])
        (summary / f"{name}.csv").write_text(as_csv(draw_scores(evidence)), encoding="utf-8")
        (summary / f"{name}.md").write_text(as_markdown(gain_table(name, evidence)), encoding="utf-8")
    print(f"Wrote the scores and the gains to {summary}")


if __name__ == "__main__":
    main()

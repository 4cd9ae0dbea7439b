"""What names, descriptions and the graph add over `lda_counts`: the study that README.md here plans.

    python studies/language.py groceries=FOLDER butterflies=FOLDER

Running it again fits only what is missing. It writes each draw's scores and the gains to OUT/summary.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from draws import gain_cell, seed_scores

import skcl
from skcl.graph.embedding import MINILM
from skcl.graph.neighbours import NEIGHBOURS
from skcl.graph.storage import find_graph
from skcl.output.table import Kind, Table, as_csv, as_markdown
from skcl.paper.probe.evidence import ProbePredictions, Trio
from skcl.paper.probe.gains import MAIN_GROUPS, measure_gains
from skcl.sweep.probe import graph_from_descriptions

DESCRIPTIONS = Path(__file__).parent / "descriptions"
CUT = {"max_per_class": 60, "imbalance": 30, "subset_per_seed": True}
DATA: dict[str, dict[str, Any]] = {"groceries": CUT | {"classes": "leaf"}, "butterflies": CUT, "cifar": {}}
LANGUAGES = ("names", "descriptions", "graph")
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


def fit_arms(folder: str, graph: str, languages: Sequence[str], options: Mapping[str, Any]) -> ProbePredictions:
    runs = {}
    for arm, (variant, changes) in ARMS.items():
        if arm.startswith(("lda", *languages)):
            its_graph = graph if arm.startswith(("graph", "descriptions")) else None
            runs[arm] = skcl.train(variant, folder, name=arm, graph=its_graph, set=changes, **options)
    first = runs["lda_counts"][0]
    predictions = {arm: np.array([run.scores().predictions for run in its]) for arm, its in runs.items()}
    names, counts = first.config.data.class_names, np.array(first.config.data.class_counts)
    similarity = find_graph(graph).aligned(names).similarity[: len(names), : len(names)]
    return ProbePredictions(first.scores().labels, predictions, counts, similarity, NEIGHBOURS)


def gain_table(label: str, evidence: ProbePredictions, languages: Sequence[str]) -> Table:
    rows = []
    claims = [Trio("lda_counts", name, f"{name}_shuffled") for name in languages]
    for trio, gains in measure_gains(evidence, claims).items():
        results = (side for group in MAIN_GROUPS for side in (gains[group].over_baseline, gains[group].over_control))
        cells = [gain_cell(result.mean, result.ci95) for result in results]
        shown = ", ".join(group for group in MAIN_GROUPS if gains[group].is_shown)
        rows.append([f"{label}, {trio.method}", *cells, shown or "none"])
    sides = [f"{group.capitalize()}: against {side}" for group in MAIN_GROUPS for side in ("lda_counts", "shuffled")]
    columns: dict[str, Kind] = dict.fromkeys(["Data and language", *sides, "Gain shown on"], "text")
    return Table("gains", "What language adds", "In points, with 95% intervals.", columns, rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", metavar="NAME=FOLDER", help=f"NAME is {' or '.join(DATA)}")
    parser.add_argument("--backbone", default="google/siglip-base-patch16-224")
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--language", choices=LANGUAGES, action="append", help="only this kind")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--out", type=Path, default=Path("language"))
    asked = parser.parse_args(arguments)
    sets = [entry.partition("=")[::2] for entry in asked.sets]
    if not all(name in DATA and folder for name, folder in sets):
        parser.error(f"Give each data set as NAME=FOLDER, where NAME is {' or '.join(DATA)}.")
    (summary := asked.out / "summary").mkdir(parents=True, exist_ok=True)
    languages = [name for name in LANGUAGES if name in (asked.language or LANGUAGES)]
    options = {"backbone": asked.backbone, "image_size": asked.image_size, "seeds": range(asked.draws)}
    for name, folder in sets:
        described = DESCRIPTIONS / f"{name}.csv"
        graph = "cifar100" if name == "cifar" else graph_from_descriptions(described, MINILM, asked.out)
        evidence = fit_arms(folder, graph, languages, options | DATA[name] | {"out": asked.out / name})
        stem, label = (joint.join([name, Path(asked.backbone).name]) for joint in ("_", ", "))
        (summary / f"{stem}.csv").write_text(as_csv(seed_scores(evidence, range(asked.draws))), encoding="utf-8")
        (summary / f"{stem}.md").write_text(as_markdown(gain_table(label, evidence, languages)), encoding="utf-8")
    print(f"Wrote the scores and the gains to {summary}")


if __name__ == "__main__":
    main()

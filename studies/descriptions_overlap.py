"""How far the overlap depends on the wording of the classes: python studies/descriptions_overlap.py RUN...

Each run on CIFAR-100's classes is read against the shipped graph, and against three that were fixed beforehand.
"""

import sys
from pathlib import Path

from skcl.errors import UserError
from skcl.graph.descriptions import read_descriptions
from skcl.graph.language import build_graph
from skcl.graph.neighbours import NEIGHBOURS
from skcl.graph.storage import shipped_graph
from skcl.paper.redundancy.inputs import run_evidence
from skcl.paper.redundancy.measure import measure
from skcl.runs.folder import RunFolder, find_runs

DESCRIPTIONS = Path(__file__).with_name("descriptions")
SETS = ("names", "looks", "definitions")


def print_table(runs: list[RunFolder]) -> None:
    """In Markdown: the overlap in percent, and Pearson's r between similarity and confusion."""
    graphs = {"shipped": shipped_graph("cifar100")}
    graphs |= {name: build_graph(read_descriptions(DESCRIPTIONS / f"cifar100-{name}.csv")) for name in SETS}
    print(f"| Run | {' | '.join(graphs)} |\n|---|{'--:|' * len(graphs)}")
    for run in runs:
        config, scores, cells = run.config(), run.scores("test"), []
        for graph in graphs.values():
            evidence = run_evidence(config, scores, graph)
            overlap = measure(evidence.similarity, evidence.confusion, NEIGHBOURS, {}).overall
            correlation = "" if overlap.correlation is None else f" ({overlap.correlation:.3f})"
            cells.append(f"{overlap.percent:.1f}{correlation}")
        print(f"| `{config.name}`, epoch {run.scored_epoch()}, seed {config.seed} | {' | '.join(cells)} |")


if __name__ == "__main__":
    try:
        found = [run for path in sys.argv[1:] for run in find_runs(Path(path))]
        print_table(found) if found else sys.exit(__doc__)
    except UserError as error:
        sys.exit(str(error))

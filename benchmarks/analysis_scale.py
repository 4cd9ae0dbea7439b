"""Time `skcl report` on 1,000 runs and `skcl redundancy` on a million predictions over 8,142 classes.

    python benchmarks/analysis_scale.py [--only report|redundancy] [--keep FOLDER]

The inputs are made up, and making them is not timed. Each command runs in a process of its own, start-up included.
The exit status is 1 if either takes a minute or 4 GB.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from skcl.data.longtail import long_tail_counts
from skcl.graph.descriptions import Descriptions, Node
from skcl.graph.language import Graph
from skcl.graph.storage import save_graph
from skcl.methods.variants import VARIANTS
from tests.support.runs import write_run

RUNS, EPOCHS, SEEDS = 1_000, 300, 5
CLASSES, PREDICTIONS, DIMENSIONS = 8_142, 1_000_000, 384
MOST_SECONDS, MOST_GB = 60, 4


def report_arguments(root: Path) -> list[str | Path]:
    """Every variant of both recipes with five seeds, on as many data sets of 100 classes as make 1,000 runs."""
    generator = np.random.default_rng(0)
    counts = {f"class {i}": int(count) for i, count in enumerate(long_tail_counts(np.full(100, 500), 100))}
    labels = np.repeat(np.arange(100), 100)
    rising = 1 - np.exp(-np.arange(1, EPOCHS + 1) / 60)
    levels = {"top1": 52, "balanced": 52, "half_a": 52, "half_b": 52, "many": 66, "medium": 51, "few": 35}
    variants = [row for row in VARIANTS if row.recipe in ("official", "own")]
    for data, row, seed in islice(product(range(RUNS), variants, range(SEEDS)), RUNS):
        offset = generator.normal(0, 0.6)
        scores = {key: (level + offset + generator.normal(0, 0.3, EPOCHS)) * rising for key, level in levels.items()}
        right = generator.random(len(labels)) < 0.7 - 0.004 * labels
        write_run(
            root / "runs",
            row.name,
            seed,
            scores=scores,
            predictions=(labels, np.where(right, labels, generator.integers(0, 100, len(labels)))),
            epochs=EPOCHS,
            recipe=row.recipe,
            counts=counts,
            dataset=f"data{data}",
            fingerprint=f"{data:016x}",
        )
    return ["report", root / "runs", "--out", root / "report"]


def redundancy_arguments(root: Path) -> list[str | Path]:
    """Families of six look-alike classes, with mistakes inside the family and at random."""
    generator = np.random.default_rng(0)
    names = [f"Genus{i // 6} species{i}" for i in range(CLASSES)]
    vectors = generator.normal(size=(CLASSES, DIMENSIONS))
    vectors += vectors[np.arange(CLASSES) // 6 * 6]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nodes = tuple(Node(name, name) for name in names)
    save_graph(Graph(Descriptions(nodes), tuple(vectors.round(6).tolist()), "random"), root / "graph.json")

    labels = generator.integers(0, CLASSES, PREDICTIONS)
    options = [labels, labels // 6 * 6 + generator.integers(0, 6, PREDICTIONS), generator.permutation(labels)]
    predictions = np.choose(generator.choice(3, PREDICTIONS, p=[0.5, 0.2, 0.3]), options)
    rows = (f"{names[i]},{names[j]}\n" for i, j in zip(labels, predictions, strict=True))
    (root / "predictions.csv").write_text("label,prediction\n" + "".join(rows))
    counts = long_tail_counts(np.full(CLASSES, 1000), 500)
    (root / "counts.csv").write_text("name,count\n" + "".join(map("{},{}\n".format, names, counts)))
    files = ["--predictions", root / "predictions.csv", "--graph", root / "graph.json", "--counts", root / "counts.csv"]
    return ["redundancy", *files, "--out", root / "redundancy"]


def measure(arguments: list[str | Path]) -> tuple[float, float]:
    """Wall-clock seconds and peak resident gigabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "skcl", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"skcl {arguments[0]} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    cases = {"report": report_arguments, "redundancy": redundancy_arguments}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=cases)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder in which inputs and outputs stay")
    options = parser.parse_args()
    if options.keep:
        if options.keep.exists():
            parser.error(f"{options.keep} exists. Name a new folder.")
        options.keep.mkdir(parents=True)
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in [options.only] if options.only else cases:
            seconds, gigabytes = measure(cases[name](options.keep or Path(scratch)))
            print(f"skcl {name}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)
            met &= seconds < MOST_SECONDS and gigabytes < MOST_GB
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()

"""Time `skcl.compare` on 2 × 20 runs, and show what a run's scores take on disk, at 100 and at 8,142 classes.

    python benchmarks/compare_scale.py [SEEDS]

The sizes are those of CIFAR-100's test set and of iNaturalist 2018's validation set. The logits are made up, and
making them is not timed. The exit status is 1 if a comparison at 100 classes takes 5 s.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from skcl import Scores, compare, evaluate
from skcl.runs.stored_scores import keeps_logits, scores_file
from skcl.scoring.answers import Answers
from tests.support.runs import write_run

# Classes, test images of each, and the true class's lead, which makes about half of the answers right.
SIZES = ((100, 100, 2.5), (8_142, 3, 3.8))
EPOCHS, BATCH, MOST_SECONDS = 200, 1_000, 5


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def answers(labels: np.ndarray, noise: np.ndarray, lead: float, seed: int) -> tuple[Answers, float]:
    """One model's, made a batch at a time as training makes them, and the seconds that this took."""
    generator, parts, spent = np.random.default_rng(seed), [], 0.0
    for batch in np.split(labels, range(BATCH, len(labels), BATCH)):
        logits = noise[generator.integers(len(noise), size=len(batch))]
        logits[np.arange(len(batch)), batch] += lead
        start = time.perf_counter()
        parts.append(Answers.from_logits(logits, batch, keeps_logits(len(labels), noise.shape[1])))
        spent += time.perf_counter() - start
    return Answers.concatenate(parts), spent


def measure(root: Path, seeds: int, classes: int, per_class: int, lead: float) -> float:
    """Print one size's figures, and give the seconds of its slower comparison."""
    labels = np.repeat(np.arange(classes), per_class)
    noise = np.random.default_rng(0).standard_normal((BATCH, classes), np.float32)
    counts = {f"class {label}": int(count) for label, count in enumerate(np.geomspace(500, 5, classes))}
    known = {"class_names": list(counts), "class_counts": list(counts.values())}
    known["names"] = [f"test/class {label}/{index:06}.png" for index, label in enumerate(labels)]
    sides: dict[str, list[Scores]] = {"la": [], "ce": []}
    scoring = []
    for side, (variant, models) in enumerate(sides.items()):
        for seed in range(seeds):
            found, spent = answers(labels, noise, lead - 0.05 * side, 2 * seed + side)
            models.append(Scores(found, labels, **known))
            scoring.append(spent)
            top1 = 100 * (found.predictions == labels).mean()
            folder = write_run(root, variant, seed, top1, epochs=EPOCHS, counts=counts, test_images=len(labels))
            stored = folder.scores_file("test").write_bytes(scores_file(models[-1], EPOCHS))

    on_arrays = seconds(lambda: compare(*sides.values()).to_dict())
    on_folders = seconds(lambda: compare(f"la@{EPOCHS}", f"ce@{EPOCHS}", paths=root).to_dict())
    print(f"2 × {seeds} runs of {len(labels):,} images in {classes:,} classes")
    print(f"  a run's scores on disk: {stored / 1e6:.1f} MB; its logits are {4 * len(labels) * classes / 1e6:,.0f} MB")
    print(f"  from one model's logits to its scores: {np.median(scoring):.2f} s")
    print(f"  skcl.evaluate: {seconds(lambda: evaluate(sides['la'][0])):.2f} s")
    print(f"  skcl.compare: {on_arrays:.2f} s on Scores, {on_folders:.2f} s on run folders", flush=True)
    return max(on_arrays, on_folders)


def main() -> None:
    seeds, times = int(sys.argv[1]) if sys.argv[1:] else 20, []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            times.append(measure(Path(scratch), seeds, *size))
    sys.exit(0 if times[0] < MOST_SECONDS else 1)


if __name__ == "__main__":
    main()

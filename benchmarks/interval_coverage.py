"""How often the 95% intervals of `skcl.evaluate` and `skcl compare` hold the truth, in simulated studies.

    python benchmarks/interval_coverage.py [REPEATS]

Each study draws new test images and new seeds. The exit status is 1 if an interval over images covers under 92%.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulated_studies import Models, Study

STUDIES = {
    "3 seeds, 100 classes of 100 images": Study(3, 100, 100),
    "3 seeds, 100 classes of 5 images": Study(3, 5, 100),
    "20 seeds, 100 classes of 5 images": Study(20, 5, 100),
    "20 seeds, 30 classes of 5 images": Study(20, 5),
    "20 seeds, 100 classes of 1 image": Study(20, 1, 100),
    "20 seeds, 30 classes of 5 images, nearly equal methods": Study(20, 5, gain=0.02, by_image=0.05, by_both=0.05),
    "3 seeds, 30 classes of 100 images, noisy runs": Study(3, 100, by_run=0.2),
}
MODELS = {
    "6 classes of 5 images": Models(6, 5),
    "6 classes of 5 images, 95% right": Models(6, 5, lead=3.5),
    "10 classes of 100 images": Models(10, 100),
    "10 classes of 100 images, overconfident": Models(10, 100, sharpness=3),
    "100 classes of 5 images": Models(100, 5, lead=3),
    "100 classes of 1 image": Models(100, 1, lead=3),
    "20 classes of 100 down to 2 images": Models(20, 100, tail=50),
    "10 classes of 6 groups of 8 images": Models(10, 6, group=8),
}
METRICS = ("balanced", "top1", "few", "top5", "macro_f1", "nll", "ece")


def main() -> None:
    repeats, lowest = int(sys.argv[1]) if sys.argv[1:] else 2000, 1.0
    for title, study in STUDIES.items():
        over_seeds, over_both = study.coverage(repeats)
        print(f"{title}: {over_seeds:.1%} over seeds, {over_both:.1%} over seeds and images", flush=True)
        lowest = min(lowest, over_both)
    print("\nOne model's interval / that of a difference between two models")
    for title, models in MODELS.items():
        found = models.coverage(repeats, METRICS)
        print(
            f"{title}: " + ", ".join(f"{name} {one:.1%} / {two:.1%}" for name, (one, two) in found.items()), flush=True
        )
        lowest = min(lowest, *(share for shares in found.values() for share in shares))
    sys.exit(0 if lowest >= 0.92 else 1)


if __name__ == "__main__":
    main()

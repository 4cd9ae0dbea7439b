"""How often `skcl compare`'s two 95% intervals hold the true difference, in simulated studies.

    python benchmarks/interval_coverage.py [REPEATS]

Each study draws new test images and new seeds. The exit status is 1 if the interval over both covers less than 93.5%.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulated_studies import Study

STUDIES = {
    "3 seeds, 100 classes of 100 images": Study(3, 100, 100),
    "3 seeds, 100 classes of 5 images": Study(3, 5, 100),
    "20 seeds, 100 classes of 5 images": Study(20, 5, 100),
    "20 seeds, 30 classes of 5 images": Study(20, 5),
    "20 seeds, 100 classes of 1 image": Study(20, 1, 100),
    "20 seeds, 30 classes of 5 images, nearly equal methods": Study(20, 5, gain=0.02, by_image=0.05, by_both=0.05),
    "3 seeds, 30 classes of 100 images, noisy runs": Study(3, 100, by_run=0.2),
}


def main() -> None:
    repeats, lowest = int(sys.argv[1]) if sys.argv[1:] else 2000, 1.0
    for title, study in STUDIES.items():
        over_seeds, over_both = study.coverage(repeats)
        print(f"{title}: {over_seeds:.1%} over seeds, {over_both:.1%} over seeds and images", flush=True)
        lowest = min(lowest, over_both)
    sys.exit(0 if lowest >= 0.935 else 1)


if __name__ == "__main__":
    main()

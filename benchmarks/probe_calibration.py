"""How often `skcl probe` speaks for a graph, on made-up features where the graph's worth is known.

    python benchmarks/probe_calibration.py [REPEATS]

Each study draws new classes, a new graph and new images. Where the graph is noise, the levels are 5% for "already
known", and 2.5% for either gain and for one interval. The exit status is 1 if such a claim is made significantly
more often than that, or if a graph that explains 80% of the class means is found in fewer than 80% of studies.
"""

import sys
from pathlib import Path

from scipy.stats import binomtest

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulated_probes import World

WORLDS = {
    "noise; 20 seeds with their own tails, 30 test images a class": World(0, seeds=20),
    "noise; 20 seeds with their own tails, 100 test images a class": World(0, seeds=20, test_images=100),
    "noise; 20 seeds on the same images, 5 test images a class": World(0, cut=False, seeds=20, test_images=5),
    "noise; 3 seeds with their own tails, 30 test images a class": World(0, seeds=3),
    "80% of the means; 20 seeds with their own tails, 30 test images a class": World(0.8, seeds=20),
    "50% of the means; 20 seeds with their own tails, 30 test images a class": World(0.5, seeds=20),
    "20% of the means; 20 seeds with their own tails, 30 test images a class": World(0.2, seeds=20),
    "50% of the means; 20 seeds on the same images, 30 test images a class": World(0.5, cut=False, seeds=20),
}
LEVELS = {"already known": 0.05, "either gain": 0.025, "one interval above the control": 0.025}


def main() -> None:
    repeats, met = int(sys.argv[1]) if sys.argv[1:] else 200, True
    for title, world in WORLDS.items():
        claims = world.claims(repeats)
        print(f"{title}: " + ", ".join(f"{claim} {share:.1%}" for claim, share in claims.items()), flush=True)
        if world.meaning == 0:
            for claim, level in LEVELS.items():
                met &= binomtest(round(claims[claim] * repeats), repeats, level, "greater").pvalue > 0.001
        elif world.meaning == 0.8:
            met &= claims["graph adds"] >= 0.8
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()

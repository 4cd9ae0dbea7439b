"""How often `skcl compare` gives a verdict while seeds are being added, in simulated studies.

    python benchmarks/adding_seeds.py [STUDIES]

The exit status is 1 if more than 6% of the verdicts without an effect are false, or if the power for 0.7 SD is under
60% by 20 seeds.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulated_studies import verdicts_at_every_seed, verdicts_on_advice

MOST_SEEDS, EFFECT = 500, 0.7


def main() -> None:
    studies = int(sys.argv[1]) if sys.argv[1:] else 20_000
    false, true = verdicts_at_every_seed(0, studies, MOST_SEEDS), verdicts_at_every_seed(EFFECT, studies, 40)
    for seeds in (10, 20, 40, MOST_SEEDS):
        print(f"No effect, a look after every seed up to {seeds}: {false[:, : seeds + 1].any(axis=1).mean():.1%}")
    advised = verdicts_on_advice(0, studies, 100)
    print(f"No effect, following the advice up to 100 seeds: {advised:.1%}")
    plain = verdicts_at_every_seed(0, studies, 40, planned=True)
    print(f"No effect, --planned misused after every seed up to 40: {plain.any(axis=1).mean():.1%}")
    planned = verdicts_at_every_seed(EFFECT, studies, 40, planned=True)
    for seeds in (10, 20, 40):
        print(
            f"{EFFECT} SD, {seeds} seeds: {true[:, : seeds + 1].any(axis=1).mean():.1%} by then, "
            f"{true[:, seeds].mean():.1%} at that look alone, {planned[:, seeds].mean():.1%} with --planned"
        )
    sys.exit(0 if max(false.any(axis=1).mean(), advised) <= 0.06 and true[:, 20].mean() >= 0.6 else 1)


if __name__ == "__main__":
    main()

"""How good `skcl fit` is on long tails that are cut from a folder, and whether what it says of itself is true.

    python benchmarks/fit_targets.py FOLDER [--classes leaf] [--backbone NAME] [--draws 20] [--compared 5] [--timing]

The features come from the cache, and are computed once if they are not there. Each draw cuts a tail from the training
images. What it leaves, less the copies of what it took, are the unseen images of the same source. The folder's own
validation and test images are scored beside them. The rarest classes are the 30% with the fewest training images.

The first `--compared` draws also meet scikit-learn, cleanlab (`pip install cleanlab`) and classes that were left out.
"""

import argparse
import time
import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from skcl.api.fit import BACKBONE
from skcl.data.longtail import draw_subset, long_tail_counts
from skcl.data.spec import DataSpec
from skcl.fitting.features import Encoded, encode_images
from skcl.fitting.final_model import FittedModel, fit_model
from skcl.plan.devices import choose_device
from skcl.plan.listener import Listener, PlainLines
from skcl.scoring.calibration import image_weights
from skcl.scoring.metrics import METRICS, class_accuracies
from skcl.scoring.scores import Scores

RAREST, SWAPPED, LEFT_OUT = 0.3, 0.05, 0.2
Figures = dict[str, float]


class Pool:
    """The images that tails are cut from, and the folder's other splits as (features, labels)."""

    def __init__(self, encoded: Encoded) -> None:
        self.experiment, dataset = encoded.experiment, encoded.experiment.dataset
        self.features, self.labels, self.names = encoded.features["train"], dataset.train.labels, dataset.class_names
        self.groups = np.arange(len(self.labels)) if dataset.train.groups is None else dataset.train.groups
        self.others = {
            role: (x, dataset.splits[role].labels) for role, x in encoded.features.items() if role != "train"
        }
        # Without its pixels, which every draw would copy.
        decoding = dataset.spec.rules.decoding(dataset.image_size, None)
        self.split = replace(dataset.train, pixels=decoding, known_digests=dataset.train.digests, groups=self.groups)

    def unseen(self, rows: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        rest = ~np.isin(self.groups, self.groups[rows])
        return self.features[rest], self.labels[rest]

    def fit(self, rows: np.ndarray, labels: np.ndarray, features: torch.Tensor | None = None) -> FittedModel:
        classes, numbers = np.unique(labels, return_inverse=True)
        train, names = replace(self.split.take(rows), labels=numbers), tuple(self.names[label] for label in classes)
        dataset = replace(
            self.experiment.dataset, class_names=names, train=train, test=train.take(rows[:0]), validation=None
        )
        known = {"train": self.features[rows] if features is None else features}
        return fit_model([Encoded(replace(self.experiment, dataset=dataset), known)], Listener())


@torch.no_grad()
def scored(model: FittedModel, features: torch.Tensor, labels: np.ndarray) -> Scores:
    return Scores(model.scorer(model.network(features)), labels)


def accuracies(who: str, predictions: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> Figures:
    by_class = class_accuracies(labels, predictions, len(counts))
    rarest = np.argsort(counts, kind="stable")[: round(RAREST * len(counts))]
    return {f"{who}: balanced": np.nanmean(by_class), f"{who}: rarest classes": np.nanmean(by_class[rarest])}


def of_itself(model: FittedModel, splits: dict[str, tuple[torch.Tensor, np.ndarray]], counts: np.ndarray) -> Figures:
    estimate = model.result.estimate.metrics["balanced"]
    assert estimate and estimate.ci95
    low, high = estimate.ci95
    found = {"estimate": estimate.value, "estimate: low end": low, "estimate: high end": high}
    for role, (features, labels) in splits.items():
        scores, weights = scored(model, features, labels), image_weights(labels, np.ones(len(counts)))
        is_sure = np.asarray(scores.answers.confidence) >= model.result.unsure.confidence
        found |= accuracies(role, scores.predictions, labels, counts) | {
            f"{role}: classes with images": len(np.unique(labels)),
            f"{role}: calibration error, %": METRICS["ece"].value(scores) or 0.0,
            f"{role}: unsure, %": 100 * weights[~is_sure].sum(),
            f"{role}: wrong among the sure, %": 100
            * weights[is_sure & (scores.predictions != labels)].sum()
            / weights[is_sure].sum(),
        }
        found[f"{role}: within the interval, % of draws"] = 100 * (low <= found[f"{role}: balanced"] <= high)
    return found


def scikit_learns(features: np.ndarray, labels: np.ndarray) -> GridSearchCV:
    """The scaling and the penalty are both cross-validated."""
    pipeline = make_pipeline(Normalizer(), LogisticRegression(class_weight="balanced", max_iter=300))
    grid = [
        {"normalizer": [Normalizer()], "logisticregression__C": [10, 100, 1000]},
        {"normalizer": [StandardScaler()], "logisticregression__C": [0.01, 0.1, 1]},
    ]
    return GridSearchCV(pipeline, grid, scoring="balanced_accuracy", cv=5).fit(features, labels)


def found_swaps(pool: Pool, rows: np.ndarray, theirs: GridSearchCV, generator: np.random.Generator) -> Figures:
    """Labels move between images, so every class keeps its size."""
    from cleanlab.rank import get_label_quality_scores

    labels, chosen = pool.labels[rows].copy(), generator.choice(len(rows), round(SWAPPED * len(rows)), replace=False)
    labels[chosen] = np.roll(labels[chosen], 1)
    is_swapped = labels != pool.labels[rows]
    result = pool.fit(rows, labels).result
    assert result.scores.names is not None
    swapped = set(pool.split.names[rows[is_swapped]])
    suspects = result.scores.names[list(result.suspects[: len(swapped)])]
    found = {"swaps among as many suspects, %": len(swapped.intersection(suspects)) / len(swapped)}
    # Shuffled, as cleanlab's own are. The rows are in the order of their true classes, so folds taken in order would
    # gather every swap in the first and the last, which no folder of photographs does.
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    shares = cross_val_predict(
        clone(theirs.best_estimator_), pool.features[rows].numpy(), labels, cv=folds, method="predict_proba"
    )
    for method in ("self_confidence", "normalized_margin"):
        order = np.argsort(get_label_quality_scores(labels, shares, method=method))
        found[f"swaps among cleanlab's ({method}), %"] = is_swapped[order[: len(swapped)]].mean()
    return {name: 100 * float(share) for name, share in found.items()}


def caught_strangers(
    pool: Pool, rows: np.ndarray, features: torch.Tensor, labels: np.ndarray, generator: np.random.Generator
) -> Figures:
    """`features` and `labels` are of images outside `rows`."""
    strangers = generator.choice(len(pool.names), round(LEFT_OUT * len(pool.names)), replace=False)
    rows, is_strange = rows[~np.isin(pool.labels[rows], strangers)], np.isin(pool.labels, strangers)
    model = pool.fit(rows, pool.labels[rows])

    def unsure(features: torch.Tensor, labels: np.ndarray) -> float:
        confidence = np.asarray(scored(model, features, 0 * labels).answers.confidence)
        return 100 * image_weights(labels, np.ones(len(pool.names))) @ (confidence < model.result.unsure.confidence)

    is_known = ~np.isin(labels, strangers)
    return {
        "left-out classes: unsure, %": unsure(pool.features[is_strange], pool.labels[is_strange]),
        "the other classes: unsure, %": unsure(features[is_known], labels[is_known]),
    }


def cpu_seconds(pool: Pool, rows: np.ndarray) -> Figures:
    """More images are made by adding noise to these, and each stays in the group of its original."""
    found = {}
    for times in (1, 10):
        more = np.tile(rows, times)
        noise = torch.randn(pool.features[more].shape, generator=torch.Generator().manual_seed(0))
        began = time.process_time()
        pool.fit(more, pool.labels[more], pool.features[more] + 0.3 * (times > 1) * pool.features.std(dim=0) * noise)
        found[f"CPU-seconds for {len(more):,} images"] = time.process_time() - began
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--classes", default="top")
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--max-per-class", type=int, default=60)
    parser.add_argument("--imbalance", type=float, default=30)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--compared", type=int, default=5)
    parser.add_argument("--timing", action="store_true")
    asked = parser.parse_args()
    # scikit-learn warns of each class that is smaller than the number of folds.
    warnings.filterwarnings("ignore", module="sklearn")
    spec = DataSpec(asked.folder, classes=asked.classes)
    pool = Pool(*encode_images(spec, [asked.backbone], choose_device(None), PlainLines()))
    counts = long_tail_counts(np.bincount(pool.labels), asked.imbalance, asked.max_per_class)
    figures = defaultdict(list)
    for draw in range(asked.draws):
        rows, generator = draw_subset(pool.labels, counts, draw), np.random.default_rng(draw)
        splits = {role: pair for role, pair in {"unseen": pool.unseen(rows), **pool.others}.items() if len(pair[1])}
        model = pool.fit(rows, pool.labels[rows])
        found = of_itself(model, splits, counts)
        if draw < asked.compared:
            theirs = scikit_learns(pool.features[rows].numpy(), pool.labels[rows])
            for role, (features, labels) in splits.items():
                for name, value in accuracies(role, theirs.predict(features.numpy()), labels, counts).items():
                    found[f"{name}, lead over scikit-learn"] = found[name] - value
            found |= found_swaps(pool, rows, theirs, generator)
            # A cut that takes every image leaves none unseen.
            found |= caught_strangers(pool, rows, *next(iter(splits.values())), generator)
        if asked.timing and not draw:
            found |= cpu_seconds(pool, rows)
        for name, value in found.items():
            figures[name].append(value)
        shown = ("estimate", "estimate: low end", "estimate: high end", *(f"{role}: balanced" for role in splits))
        line = ", ".join(f"{name} {found[name]:.1f}" for name in shown)
        print(f"draw {draw}: {len(rows):,} images, {model.result.chosen.method}, {line}", flush=True)
    print(f"{'':60}{'mean':>8}{'lowest':>8}{'highest':>8}{'draws':>6}")
    for name, values in figures.items():
        print(f"{name:60}{np.mean(values):8.1f}{min(values):8.1f}{max(values):8.1f}{len(values):6}")


if __name__ == "__main__":
    main()

"""Fitting a few weights to the scores that a classifier gives to training images that it has not seen."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

FOLDS = 5
# The deviation of a prior around the first weights. They would grow without end where no image is misclassified.
PRIOR_DEVIATION = 10.0
_SCORES_AT_ONCE = 200_000


class HeldOut(NamedTuple):
    """B images that a classifier was fitted without."""

    scores: list[Tensor]  # [B, C] for each kind of score
    counts: Tensor  # [C]: the images that it was fitted to, or 0 for a class that is no candidate
    labels: Tensor  # [B]
    places: Tensor  # [B]: each image's among the held-out images of all folds
    shares: Tensor  # [B]: of the loss. Over all folds, each class has the same, and they sum to 1


class Fold(NamedTuple):
    """Each kind of score is kept as the two factors of its product, [n, D] and [C, D], which take far less memory."""

    factors: list[tuple[Tensor, Tensor]]
    counts: Tensor
    labels: Tensor


def fold_numbers(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """int [N]. Whole groups are dealt out in turn, class after class. A group of several counts as its rarest."""
    members = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(members.max() + 1, len(rarity))
    np.minimum.at(rarest, members, rarity[labels])
    return np.argsort(np.argsort(rarest, kind="stable"))[members] % FOLDS


def fit_weights(
    folds: Sequence[Fold], model: Callable[[HeldOut], tuple[Tensor, Tensor]], first: Sequence[float]
) -> np.ndarray:
    """The weights [K] with the least class-balanced cross-entropy. Without a held-out image, they are the `first`.

    `model` gives terms [B, C, K] and an offset that broadcasts to [B, C]. The logits are `terms @ weights + offset`.
    """
    start, images = np.array(first, float), sum(len(fold.labels) for fold in folds)
    if not images:
        return start
    precision = 1 / (PRIOR_DEVIATION**2 * images)

    @lru_cache(maxsize=2)
    def objective(*weights: float) -> tuple[float, np.ndarray, np.ndarray]:
        away = np.array(weights) - start
        loss, gradient, hessian = precision * away @ away / 2, precision * away, precision * np.eye(len(away))
        for held in _in_parts(folds):
            terms, offset = model(held)
            log_shares = (terms @ terms.new_tensor(weights) + offset).log_softmax(dim=1)
            rows, shares = torch.arange(len(terms)), log_shares.exp()
            centred = terms - torch.einsum("bc,bck->bk", shares, terms)[:, None]
            spread = (centred * (held.shares[:, None] * shares).sqrt()[..., None]).flatten(0, 1)
            loss -= (held.shares @ log_shares[rows, held.labels]).item()
            gradient -= (held.shares @ centred[rows, held.labels]).numpy()
            hessian += (spread.T @ spread).numpy()
        return loss, gradient, hessian

    return minimize(
        lambda weights: objective(*weights)[:2],
        start,
        method="trust-exact",
        jac=True,
        hess=lambda weights: objective(*weights)[2],
        options={"gtol": 1e-7},
    ).x


def _in_parts(folds: Sequence[Fold]) -> Iterator[HeldOut]:
    sizes = torch.bincount(torch.cat([fold.labels for fold in folds])).double()
    shares = 1 / (sizes * sizes.count_nonzero())
    done = 0
    for fold in folds:
        at_once = max(1, _SCORES_AT_ONCE // len(fold.counts))
        for start in range(0, len(fold.labels), at_once):
            rows = slice(start, start + at_once)
            scores = [(images[rows] @ classes.T).double() for images, classes in fold.factors]
            labels = fold.labels[rows]
            yield HeldOut(scores, fold.counts, labels, done + torch.arange(len(labels)), shares[labels])
            done += len(labels)

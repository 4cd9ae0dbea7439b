"""Nested cross-validation: which candidate is best, and how good the model is that this choice gives.

Each fold is scored by the candidate and the temperature that a cross-validation of the other folds chose, so no image
has a say in what scores it. The inner folds are the outer ones, and a model without folds i and j serves both as i's
inner model for j and as j's for i. That makes 15 fits for each candidate, and not 25.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from skcl.fitting.candidates import Candidate, logits_of
from skcl.methods.out_of_fold import FOLDS, fold_numbers
from skcl.scoring.answers import Answers
from skcl.scoring.calibration import fit_temperature


@dataclass(frozen=True, eq=False)
class Contender:
    """One candidate's answers to the n images that can be scored, in C classes."""

    candidate: Candidate
    logits: np.ndarray  # [n, C], each from the model without its fold, and divided by `temperature`
    temperature: float
    loss: float  # the class-balanced cross-entropy of those
    inner_temperatures: np.ndarray  # [FOLDS]: as a cross-validation without that fold finds them
    inner_losses: np.ndarray  # [FOLDS]
    with_less: list[Answers]  # FOLDS - 1 answers to every image, each from a model that lacked one more fold


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """`rows` [n] are the images that can be scored. Their `logits` [n, C] and `with_less` owe nothing to the choice."""

    contenders: list[Contender]
    rows: np.ndarray
    logits: np.ndarray
    with_less: list[Answers]

    @property
    def winner(self) -> Contender:
        return min(self.contenders, key=lambda contender: contender.loss)


def scorable_rows(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The images whose class is in two folds or more. Another class is never both learnt and tested."""
    in_folds = np.bincount(np.unique(labels * FOLDS + fold_numbers(labels, groups)) // FOLDS)
    return np.flatnonzero(in_folds[labels] > 1)


def cross_validate(candidates: Sequence[Candidate]) -> CrossValidation:
    """The candidates have the same images, in one order."""
    labels, groups = candidates[0].labels, candidates[0].groups
    folds, rows = fold_numbers(labels, groups), scorable_rows(labels, groups)
    contenders = [_contender(candidate, folds, rows) for candidate in candidates]
    chosen = np.argmin([contender.inner_losses for contender in contenders], axis=0)[folds[rows]]
    logits = np.empty_like(contenders[0].logits)
    for number, contender in enumerate(contenders):
        own = chosen == number
        logits[own] = contender.logits[own] * (
            contender.temperature / contender.inner_temperatures[folds[rows[own]], None]
        )
    with_less = [
        _picked(answers, chosen) for answers in zip(*(contender.with_less for contender in contenders), strict=True)
    ]
    return CrossValidation(contenders, rows, logits, with_less)


def _contender(candidate: Candidate, folds: np.ndarray, rows: np.ndarray) -> Contender:
    labels, own_folds, every = candidate.labels[rows], folds[rows], np.arange(len(rows))
    # At [d, i], image i by the model without its own fold and the one d further on. Where nothing is left to learn
    # from, that image's class is ruled out like any other without images.
    logits = np.zeros((FOLDS, len(rows), len(candidate.config.data.class_names)), np.float32)
    logits[:, every, labels] = -np.inf
    for first, second in combinations_with_replacement(range(FOLDS), 2):
        known, held = ~np.isin(folds, (first, second)), np.isin(own_folds, (first, second))
        if known.any() and held.any():
            further = (first + second - 2 * own_folds[held]) % FOLDS
            logits[further, held] = logits_of(candidate.trained(known), candidate.features[rows[held]])
    temperature, loss = fit_temperature(logits[0], labels)
    inner = []
    for fold in range(FOLDS):
        without = logits[(fold - own_folds) % FOLDS, every]
        usable = (own_folds != fold) & np.isfinite(without[every, labels])
        inner.append(fit_temperature(without[usable], labels[usable]) if usable.any() else (1.0, np.inf))
    with_less = [Answers.from_logits(part, labels, keep_logits=False) for part in logits[1:]]
    temperatures, losses = np.array(inner).T
    return Contender(candidate, logits[0] / temperature, temperature, loss, temperatures, losses, with_less)


def _picked(answers: Sequence[Answers], chosen: np.ndarray) -> Answers:
    """For image i, the answer in `answers[chosen[i]]`."""
    every = np.arange(len(chosen))
    return Answers(
        **{name: np.stack([vars(one)[name] for one in answers])[chosen, every] for name in answers[0].arrays()}
    )

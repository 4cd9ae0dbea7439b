"""Which labels are most likely wrong, by the answers of models that were not trained on those images."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from skcl.scoring.scores import Scores


def label_suspects(scores: Scores, opinions: Sequence[np.ndarray]) -> np.ndarray:
    """int: the positions of the images whose label the out-of-fold `scores` contradict, from the most doubtful.

    `opinions` are several models' out-of-fold logits [N, C] for those images, calibrated for equally common classes,
    so that exp(logit_c) is in proportion to p(x|c). If labels change places at random, Bayes' rule gives the odds
    that label y is wrong as a constant times Σ_{c≠y} n_c·p(x|c) / p(x|y), for classes of n_c images. The doubt is
    the mean of the models' log-odds, since an image that only one of them finds hard is seldom mislabelled.
    """
    assert scores.class_counts is not None
    rows = np.flatnonzero(scores.predictions != scores.labels)
    labels = scores.labels[rows]
    others = np.where(np.arange(scores.classes) == labels[:, None], 0, scores.class_counts)
    doubt = np.mean([logsumexp(logits[rows], axis=1, b=others) - logits[rows, labels] for logits in opinions], axis=0)
    return rows[np.argsort(-doubt, kind="stable")]

"""Which labels are most likely wrong, by the answers of models that were not trained on those images."""

import numpy as np

from skcl.errors import UserError
from skcl.scoring.scores import Scores


def label_suspects(scores: Scores) -> np.ndarray:
    """int [N]: the positions of all images, from the most doubtful label to the least. `scores` are out-of-fold.

    The doubt is the log-odds of the predicted class against the given label. That is large only where the label is
    unlikely and one other class is likely, so an image that is merely hard comes later than one of another class.
    The images whose label is the prediction follow, from the least confident.
    """
    confidence, log_likelihood = scores.answers.confidence, scores.answers.log_likelihood
    if confidence is None or log_likelihood is None:
        raise UserError("Doubtful labels are found from logits or probabilities, and these scores have only classes.")
    is_contradicted = scores.predictions != scores.labels
    doubt = np.where(is_contradicted, np.log(confidence) - log_likelihood, -confidence)
    return np.argsort(-doubt, kind="stable")

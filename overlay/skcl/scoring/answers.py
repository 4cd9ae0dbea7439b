"""What the metrics need of a model's logits: a few numbers for each image, whatever the number of classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# What a true class with no probability at all counts as, so that one such image leaves NLL finite.
_LOG_OF_ZERO = np.log(1e-15)
_LOGITS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's answers to N images. A model that gave only its predictions has none of the other fields."""

    predictions: np.ndarray  # int [N]
    confidence: np.ndarray | None = None  # float [N]: the probability of the prediction
    log_likelihood: np.ndarray | None = None  # float [N]: the log-probability of the true class
    rank: np.ndarray | None = None  # int [N]: how many classes come before the true one
    logits: np.ndarray | None = None  # float [N, C], where they are kept

    @classmethod
    def from_logits(cls, logits: np.ndarray, labels: np.ndarray, keep_logits: bool = True) -> "Answers":
        """From logits [N, C]. Of two classes with the same logit, the lower label comes first, as in `argmax`."""
        rows = max(1, _LOGITS_AT_ONCE // logits.shape[1])
        starts = range(0, max(1, len(labels)), rows)
        whole = cls.concatenate([_answers(logits[at : at + rows], labels[at : at + rows]) for at in starts])
        return replace(whole, logits=logits) if keep_logits else whole

    @classmethod
    def concatenate(cls, parts: Sequence["Answers"]) -> "Answers":
        """The answers to one batch after another, so that all logits need never be in memory at once."""
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in parts[0].arrays()})

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that it has, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}


def _answers(logits: np.ndarray, labels: np.ndarray) -> Answers:
    predictions, own = logits.argmax(axis=1), np.take_along_axis(logits, labels[:, None], axis=1)
    highest = np.take_along_axis(logits, predictions[:, None], axis=1)
    total = np.exp(logits - highest).sum(axis=1, dtype=np.float64)
    log_likelihood = (own - highest)[:, 0] - np.log(total)
    earlier = np.arange(logits.shape[1]) < labels[:, None]
    return Answers(
        predictions.astype(np.int32),
        (1 / total).astype(np.float32),
        np.where(np.isneginf(log_likelihood), _LOG_OF_ZERO, log_likelihood).astype(np.float32),
        np.where(earlier, logits >= own, logits > own).sum(axis=1, dtype=np.int32),
    )

"""cRT (Kang et al., "Decoupling Representation and Classifier for Long-Tailed Recognition", ICLR 2020)."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field

from skcl import options
from skcl.methods.base import class_balanced
from skcl.methods.ce import CrossEntropy
from skcl.model.network import Network
from skcl.options import Weight


class ClassifierRetraining(CrossEntropy):
    """Cross-entropy for the whole schedule. Then a new classifier, on class-balanced batches and a fixed backbone.

    The second stage has the settings of BagofTricks-LT, and starts again from the recipe's learning rate.
    """

    class Options(options.Options):
        retraining_epochs: int = Field(30, gt=0, description="Of the second stage")
        retraining_schedule: Literal["step", "cosine"] = Field(
            "step", description="`step` warms up for a sixth of that stage, and falls tenfold after each third"
        )
        # None is the recipe's.
        retraining_weight_decay: Weight | None = Field(5e-4, description="In that stage")
        frozen_statistics: bool = Field(False, description="Whether batch statistics stop updating in that stage")

    @classmethod
    def extra_epochs(cls, options: Any) -> int:
        return options.retraining_epochs

    def begin_epoch(self, epoch: int, network: Network) -> None:
        self.retraining = epoch >= self.task.epochs
        if self.retraining:
            network.train(not self.options.frozen_statistics).requires_grad_(False)
            network.classifier.requires_grad_(True)
        if epoch == self.task.epochs:
            network.classifier.reset_parameters()

    def sample(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return class_balanced(labels, len(labels), generator) if self.retraining else super().sample(labels, generator)

    def learning_rate(self, epoch: int, scheduled: float) -> float:
        if not self.retraining:
            return scheduled
        done, length, rate = epoch - self.task.epochs, self.options.retraining_epochs, self.settings.learning_rate
        if self.options.retraining_schedule == "cosine":
            return rate * math.cos(math.pi / 2 * (done / length)) ** 2
        return rate * min(1, 6 * (done + 1) / length) / 10 ** (3 * done // length)

    def epoch_weight_decay(self, epoch: int, usual: float) -> float:
        own = self.options.retraining_weight_decay
        return own if self.retraining and own is not None else usual

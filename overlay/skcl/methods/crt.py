"""cRT (Kang et al., "Decoupling Representation and Classifier for Long-Tailed Recognition", ICLR 2020)."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from skcl import options
from skcl.methods.base import class_balanced
from skcl.methods.ce import CrossEntropy
from skcl.model.network import Network


class ClassifierRetraining(CrossEntropy):
    """Cross-entropy for the whole schedule. Then a new classifier, on class-balanced batches and fixed features."""

    class Options(options.Options):
        retraining_epochs: int = Field(
            20, gt=0, description="Of the second stage. With 20, the last ten epochs are all well into it"
        )

    @classmethod
    def extra_epochs(cls, options: Any) -> int:
        return options.retraining_epochs

    def begin_epoch(self, epoch: int, network: Network) -> None:
        self.retraining = epoch >= self.task.epochs
        if self.retraining:
            network.eval().requires_grad_(False)
            network.classifier.requires_grad_(True)
        if epoch == self.task.epochs:
            network.classifier.reset_parameters()

    def sample(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return class_balanced(labels, len(labels), generator) if self.retraining else super().sample(labels, generator)

    def learning_rate(self, epoch: int, scheduled: float) -> float:
        if not self.retraining:
            return scheduled
        progress = (epoch - self.task.epochs) / self.options.retraining_epochs
        return self.settings.learning_rate * math.cos(math.pi / 2 * progress) ** 2

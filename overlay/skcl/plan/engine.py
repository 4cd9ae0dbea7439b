"""What an engine is."""

from typing import Protocol

import torch

from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener
from skcl.runs.folder import RunFolder


class Engine(Protocol):
    """A module that trains experiments. `skcl.engines` lists them."""

    def check_ready(self) -> None:
        """Refuse if the engine is not set up. It is asked before any data are loaded."""

    def accept(self, experiment: Experiment) -> Experiment:
        """Refuse what the engine cannot train, and add what it contributes to the runs' identity."""

    def train(
        self, experiment: Experiment, seed: int, device: torch.device, last: int, listener: Listener
    ) -> RunFolder:
        """Start or resume a run that has fewer than `last` epochs, and stop when it has them."""

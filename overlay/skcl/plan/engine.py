"""What an engine is, and how it reports progress."""

from typing import TYPE_CHECKING, Protocol

from skcl.runs.folder import Metrics, RunFolder

if TYPE_CHECKING:
    import torch

    from skcl.plan.experiment import Experiment


class Listener:
    """Ignores everything; override what is of interest."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def working(self, label: str, done: int, total: int) -> None:
        """Long work before the first epoch, counted in images."""

    def started(self, label: str, epochs_done: int, last_epoch: int, steps_per_epoch: int) -> None:
        """A run is about to train."""

    def step(self, steps_done: int, loss: float | None) -> None:
        """`steps_done` counts within the epoch. `loss` is None where reading it would stall a GPU."""

    def epoch(self, metrics: Metrics) -> None:
        """An epoch is safely stored."""


class Engine(Protocol):
    """A module that trains experiments. `skcl.engines` lists them."""

    def check_ready(self) -> None:
        """Refuse if the engine is not set up. It is asked before any data are loaded."""

    def accept(self, experiment: "Experiment") -> "Experiment":
        """Refuse what the engine cannot train, and add what it contributes to the runs' identity."""

    def epoch_seconds(self, experiment: "Experiment") -> float | None:
        """A rough figure for this machine's CPU, if one is worth giving."""

    def train(
        self, experiment: "Experiment", seed: int, device: "torch.device", last: int, listener: Listener
    ) -> RunFolder:
        """Start or resume a run that has fewer than `last` epochs, and stop when it has them."""

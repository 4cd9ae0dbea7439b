"""How an engine reports progress."""

from skcl.runs.folder import Metrics


class Listener:
    """Ignores everything; override what is of interest."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def started(self, label: str, epochs_done: int, last_epoch: int, steps_per_epoch: int) -> None:
        """A run is about to train."""

    def step(self, steps_done: int, loss: float | None) -> None:
        """`steps_done` counts within the epoch. `loss` is None where reading it would stall a GPU."""

    def epoch(self, metrics: Metrics) -> None:
        """An epoch is safely stored."""

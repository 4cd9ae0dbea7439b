"""How training reports its progress."""

from skcl.output.text import printable
from skcl.runs.folder import Metrics


class Listener:
    """It ignores everything. Override what is of interest."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def planned(self, epochs: int, at_once: int, on_cpu: bool) -> None:
        """So many `epochs` are left over all seeds, of which `at_once` train side by side."""

    def of_one_run(self) -> "Listener":
        """What one of the seeds reports to, from here on."""
        return self

    def working(self, label: str, done: int, total: int) -> None:
        """Long work before the first epoch, counted in images."""

    def started(self, label: str, epochs_done: int, last_epoch: int, steps_per_epoch: int) -> None:
        """A run is about to train."""

    def step(self, steps_done: int, loss: float | None) -> None:
        """`steps_done` counts within the epoch. `loss` is None where reading it would stall a GPU."""

    def epoch(self, metrics: Metrics) -> None:
        """An epoch is safely stored."""


class PlainLines(Listener):
    """It prints a line for each epoch, which suits a log file, a script and a notebook."""

    label = ""

    def of_one_run(self) -> Listener:
        return PlainLines()

    def note(self, text: str) -> None:
        print(printable(text), flush=True)

    def working(self, label: str, done: int, total: int) -> None:
        if done == total:
            self.note(f"computed the {label}: {total:,}")

    def started(self, label: str, epochs_done: int, last_epoch: int, steps_per_epoch: int) -> None:
        self.label = label
        self.note(f"{label}: " + (f"resuming after epoch {epochs_done}" if epochs_done else "starting"))

    def epoch(self, metrics: Metrics) -> None:
        self.note(f"{self.label}  epoch {metrics['epoch']}  {epoch_figures(metrics)}")


def epoch_figures(metrics: Metrics) -> str:
    changed = f"  edges changed {metrics['edges_changed']:.0f}%" if "edges_changed" in metrics else ""
    validation = f"  validation {metrics['validation']:.2f}" if "validation" in metrics else ""
    return (
        f"loss {metrics['loss']:.3f}  top-1 {metrics['top1']:.2f}  balanced {metrics['balanced']:.2f}"
        f"{validation}{changed}  {metrics['seconds']:.1f} s"
    )

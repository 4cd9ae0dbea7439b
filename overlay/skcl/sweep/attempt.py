"""Training one job in this process, which is what a local worker and a Slurm job both do."""

import traceback
from dataclasses import dataclass
from typing import Literal

from filelock import Timeout

from skcl.engines import ready, train
from skcl.errors import RunFailed, UserError
from skcl.plan.devices import choose_device
from skcl.plan.engine import Listener
from skcl.plan.preparation import Load
from skcl.plan.run_folders import is_complete
from skcl.runs.folder import Metrics
from skcl.sweep.job import Job


@dataclass(frozen=True)
class Outcome:
    """`again` is no failure: the run was another process's, or lost its place, and returns to the queue."""

    kind: Literal["done", "failed", "again"]
    message: str = ""


def attempt(job: Job, device: str, load: Load) -> Outcome:
    """Progress and tracebacks go to standard output, which the executor keeps in a log."""
    try:
        train(ready(job.request, load), job.seed, choose_device(device), job.last, _Log())
    except (UserError, RunFailed, OSError) as error:
        return Outcome("again" if isinstance(error.__cause__, Timeout) else "failed", str(error))
    except Exception as error:
        traceback.print_exc()
        return Outcome("failed", f"{type(error).__name__}: {error}")
    if not is_complete(job.folder, job.last):
        return Outcome("failed", "Its data changed during the sweep, so it went to another folder.")
    return Outcome("done")


class _Log(Listener):
    def note(self, text: str) -> None:
        print(text, flush=True)

    def working(self, label: str, done: int, total: int) -> None:
        if done == total:
            self.note(f"computed the {label}: {total:,}")

    def started(self, label: str, epochs_done: int, last_epoch: int, steps_per_epoch: int) -> None:
        self.note(f"{label}: " + (f"resuming after epoch {epochs_done}" if epochs_done else "starting"))

    def epoch(self, metrics: Metrics) -> None:
        self.note("epoch {epoch}  loss {loss:.3f}  top-1 {top1:.2f}  {seconds:.1f} s".format(**metrics))

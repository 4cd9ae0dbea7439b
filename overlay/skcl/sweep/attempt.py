"""Training one job in this process, which is what a local worker and a Slurm job both do."""

import traceback
from dataclasses import dataclass
from typing import Literal

from filelock import Timeout

from skcl.engines import train
from skcl.errors import RunFailed, UserError
from skcl.plan.devices import choose_device
from skcl.plan.listener import PlainLines
from skcl.plan.preparation import Load
from skcl.sweep.job import Job


@dataclass(frozen=True)
class Outcome:
    """`again` is no failure: the run was another process's, or lost its place, and returns to the queue."""

    kind: Literal["done", "failed", "again"]
    message: str = ""


def attempt(job: Job, device: str, load: Load) -> Outcome:
    """Progress and tracebacks go to standard output, which the executor keeps in a log."""
    try:
        train(job.order.experiment(load), job.seed, choose_device(device), job.last, PlainLines())
    except (UserError, RunFailed, OSError) as error:
        return Outcome("again" if isinstance(error.__cause__, Timeout) else "failed", str(error))
    except Exception as error:
        traceback.print_exc()
        return Outcome("failed", f"{type(error).__name__}: {error}")
    return Outcome("done")

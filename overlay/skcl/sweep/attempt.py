"""Training one job in this process, which is what a local worker and a Slurm job both do."""

import traceback
from dataclasses import dataclass, replace
from typing import Any, Literal

from filelock import Timeout

from skcl.engines import train
from skcl.errors import RunFailed, UserError
from skcl.plan.devices import choose_device
from skcl.plan.listener import Listener, PlainLines
from skcl.plan.preparation import Load
from skcl.sweep.job import Job


@dataclass(frozen=True)
class Outcome:
    """`again` is no failure: the run was another process's, or lost its place, and returns to the queue."""

    kind: Literal["done", "failed", "again"]
    message: str = ""
    is_mistake: bool = False


@dataclass(frozen=True)
class Call:
    """A call of a `Listener`'s method, on its way to another process."""

    name: str
    arguments: tuple[Any, ...]


def attempt(job: Job, device: str, load: Load, threads: int | None = None, listener: Listener | None = None) -> Outcome:
    """Tracebacks, and progress where there is no `listener`, are printed, and the executor keeps them in a log."""
    try:
        experiment = replace(job.order.experiment(load), threads=threads)
        train(experiment, job.seed, choose_device(device), job.last, listener or PlainLines())
    except (UserError, RunFailed, OSError) as error:
        is_held = isinstance(error.__cause__, Timeout)
        return Outcome("again" if is_held else "failed", str(error), not isinstance(error, RunFailed))
    except Exception as error:
        traceback.print_exc()
        return Outcome("failed", f"{type(error).__name__}: {error}")
    return Outcome("done")

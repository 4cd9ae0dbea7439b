"""One run of a study, and its state, which is read from its folder alone."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.plan.order import Order
from skcl.plan.run_folders import has_epochs, is_complete, stored_epochs
from skcl.runs.folder import RunFolder
from skcl.runs.lock import is_held

# The version of the notes that a sweep leaves in a run's folder.
NOTE_FORMAT = 1
FAILURE_NOTE = "failure.json"

State = Literal["done", "running", "failed", "waiting", "damaged"]


@dataclass(frozen=True)
class Job:
    """It is done when it has `last` epochs. `needs` is the folder of a run that must be done before it starts.

    A job that is `paused` ends before its run does.
    """

    order: Order
    folder: RunFolder
    last: int
    needs: RunFolder | None = None
    paused: bool = False

    @property
    def seed(self) -> int:
        return self.order.config.seed

    @property
    def label(self) -> str:
        return self.folder.path.relative_to(self.order.out).as_posix()

    @property
    def log_file(self) -> Path:
        return self.folder.path / "sweep.log"


@dataclass(frozen=True)
class Status:
    job: Job
    state: State
    epochs_done: int
    failure: str = ""


def status_of(job: Job) -> Status:
    done = epochs_done(job)
    if fault := damage(job.folder):
        return Status(job, "damaged", done, fault)
    if is_complete(job.folder, job.last):
        return Status(job, "done", done)
    # Someone else's runs may be read-only, and then the lock cannot be tried.
    with contextlib.suppress(OSError):
        if is_held(job.folder):
            return Status(job, "running", done)
    failure = read_note(job, FAILURE_NOTE)
    # A run that another command has since taken further is no longer a failed one.
    if failure.get("epochs_done") == done:
        return Status(job, "failed", done, str(failure.get("message")))
    return Status(job, "waiting", done)


def damage(folder: RunFolder) -> str:
    """Why the epochs in this folder cannot be told to be any run's, with the remedy; or nothing."""
    if not has_epochs(folder):
        return ""
    try:
        folder.config()
    except UserError as error:
        return f"{error} Restore it from a copy, or remove {folder.path} to train that run afresh."
    return ""


def epochs_done(job: Job) -> int:
    return min(job.last, stored_epochs(job.folder))


def record_failure(job: Job, message: str) -> None:
    write_note(job, FAILURE_NOTE, message=message, epochs_done=epochs_done(job))


def clear_failure(job: Job) -> None:
    with contextlib.suppress(OSError):
        (job.folder.path / FAILURE_NOTE).unlink()


def write_note(job: Job, name: str, **content: Any) -> None:
    """A note that cannot be written, as on a full disk, is done without: no result depends on it."""
    with contextlib.suppress(OSError, UserError):
        job.folder.path.mkdir(parents=True, exist_ok=True)
        write_atomically(job.folder.path / name, (json.dumps({"format": NOTE_FORMAT} | content) + "\n").encode())


def read_note(job: Job, name: str) -> dict[str, Any]:
    """Empty if there is none that this version can read."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        note = json.loads((job.folder.path / name).read_bytes())
        if note["format"] == NOTE_FORMAT:
            return note
    return {}

"""The Slurm executor: job arrays through submitit.

It asks `squeue` only whether a job is still there, and never `sacct`, which fails on a cluster without accounting.
"""

import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import submitit

from skcl.errors import UserError
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import Job, read_note, status_of, write_note
from skcl.sweep.slurm_task import SlurmTask

JOB_NAME = "skcl"
JOB_NOTE = "slurm.json"
# The warning comes 90 to 150 seconds before the limit, and a job must be up by then to act on it.
MIN_MINUTES = 3
# Slurm's default MaxArraySize is 1001.
_ARRAY_SIZE = 1000
_POLL_SECONDS = (1.0, 30.0)
_CANCEL_SECONDS = 60
_LOST_ITS_PLACE = ("PREEMPTED", "NODE_FAIL")
_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE", *_LOST_ITS_PLACE)
# The requeue and the sweep's bookkeeping depend on these, or an option of the sweep sets them.
_BOOKKEEPING = ("array", "job-name", "signal", "no-requeue", "output", "error")
_RESERVED = (*_BOOKKEEPING, "chdir", "time", "ntasks", "nodes")
# The variables of sbatch that are not named after their option.
_VARIABLES = {"time": "timelimit", "mem": "mem_per_node", "array": "array_inx", "switches": "req_switch"}


@dataclass(frozen=True)
class Resources:
    """What each run asks for. `gpus` is a count or TYPE:COUNT; `others` are options of sbatch.

    Without `time` it is 120 minutes, and without `gpus` there is one for each of the `processes` that train the run.
    """

    time: str | None = None
    gpus: str | None = None
    partition: str | None = None
    account: str | None = None
    cpus: int | None = None
    others: Mapping[str, str | bool] = field(default_factory=dict)
    processes: int = 1

    def parameters(self) -> dict[str, Any]:
        """For submitit."""
        if self.gpus and not re.fullmatch(r"([\w.-]+:)?\d+", self.gpus):
            raise UserError(f"--gpus takes a count, or a type and a count such as a100:1; got '{self.gpus}'.")
        if self.processes < 1 or 0 < self._gpu_count < self.processes:
            raise UserError(f"--processes must be 1 or more, with a GPU for each or none; got {self.processes}.")
        for key, value in self.others.items():
            if key in _RESERVED or not re.fullmatch(r"[a-z][a-z-]*", key) or "\n" in str(value):
                raise UserError(f"--sbatch cannot set '{key}'. It takes options such as mem=16G or qos=long.")
        return {
            "job_name": JOB_NAME,
            "time": minutes(self.time or "120"),
            "partition": self.partition,
            "account": self.account,
            "gres": f"gpu:{self.gpus or self.processes}" if self.device == "cuda" else None,
            "ntasks_per_node": self.processes,
            "cpus_per_task": self.cpus,
            # In Slurm 22.05, srun does not inherit this from the job.
            "srun_args": [] if self.cpus is None else [f"--cpus-per-task={self.cpus}"],
            "array_parallelism": _ARRAY_SIZE,
            "stderr_to_stdout": True,
            "wckey": None,
            "additional_parameters": {"requeue": True, **self.others},
        }

    @property
    def device(self) -> str:
        return "cuda" if self._gpu_count else "cpu"

    @property
    def overruled(self) -> set[str]:
        """sbatch lets a variable win over a script's option. These would undo an option given, or the bookkeeping."""
        ours = {"time": self.time, "gres": self.gpus, "partition": self.partition, "account": self.account}
        options = [*(key for key, value in ours.items() if value), *self.others, *_BOOKKEEPING]
        return {"SBATCH_" + _VARIABLES.get(key, key).upper().replace("-", "_") for key in options}

    @property
    def _gpu_count(self) -> int:
        return int(self.gpus.rpartition(":")[2]) if self.gpus else self.processes


def minutes(text: str) -> int:
    """A time limit in any of sbatch's forms."""
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)):
        raise UserError(f"--time takes minutes, HOURS:MM:SS or DAYS-HOURS, as sbatch does; got '{text}'.")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
    if seconds < MIN_MINUTES * 60:
        raise UserError(f"--time must be {MIN_MINUTES} minutes or more, to leave time for a requeue; got '{text}'.")
    return math.ceil(seconds / 60)


class SlurmExecutor:
    """`out` must be on a file system that the nodes share."""

    def __init__(self, resources: Resources, out: Path) -> None:
        parameters = resources.parameters()
        if missing := [name for name in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(name)]:
            raise UserError(f"Slurm's {missing[0]} is not on PATH. Run this on a login node, or drop --executor slurm.")
        self.logs = out.absolute() / "slurm"
        if special := re.search(r"[%\\\n]", str(self.logs)):
            raise UserError(f"Slurm gives {special[0]!r} a meaning in paths, and {self.logs} has one. Change --out.")
        self.resources = resources
        # A run is requeued for as long as it makes progress, which SlurmTask sees to.
        self.submitter = submitit.SlurmExecutor(
            self.logs, max_num_timeout=sys.maxsize, python=f"{shlex.quote(sys.executable)} -P"
        )
        self.submitter.update_parameters(**parameters)
        self.jobs: dict[str, Job] = {}
        self.last_change = time.monotonic()

    def adopt(self, jobs: Sequence[Job]) -> list[tuple[Job, str]]:
        try:
            states = _states()
        except subprocess.CalledProcessError as error:
            raise UserError(f"Slurm does not answer: {error.stderr.strip()}") from error
        for job in jobs:
            number = str(read_note(job, JOB_NOTE).get("number"))
            if states.get(number, _ENDED[0]) not in _ENDED:
                self.jobs[number] = job
        return [(job, f"already as Slurm job {number}") for number, job in self.jobs.items()]

    def start(self, ready: Sequence[Job]) -> list[tuple[Job, str]]:
        batch, started = ready[:_ARRAY_SIZE], []
        if not batch:
            return []
        tasks = [SlurmTask(job, self.resources.device, self.resources.processes) for job in batch]
        try:
            with _outside_allocation(self.resources.overruled), _uninterrupted():
                submitted = self.submitter.submit_array(tasks)
                self.jobs |= {handle.job_id: job for handle, job in zip(submitted, batch, strict=True)}
        except submitit.core.utils.FailedJobError as error:
            raise UserError(
                f"Slurm refused the jobs: {str(error).strip()}\n"
                "Check --partition, --account, --time, --cpus and --gpus (0 trains on the CPU)."
            ) from error
        for handle, job in zip(submitted, batch, strict=True):
            write_note(job, JOB_NOTE, number=handle.job_id)
            started.append((job, f"as Slurm job {handle.job_id}"))
        self.last_change = time.monotonic()
        return started

    def wait(self) -> list[tuple[Job, Outcome]]:
        # The longer nothing has happened, the less often the controller is troubled.
        shortest, longest = _POLL_SECONDS
        time.sleep(min(longest, max(shortest, (time.monotonic() - self.last_change) / 20)))
        try:
            states = _states()
        except subprocess.CalledProcessError:
            # A busy or restarting controller has not lost the jobs.
            return []
        ended = []
        for number in [number for number in self.jobs if states.get(number, _ENDED[0]) in _ENDED]:
            job = self.jobs.pop(number)
            ended.append((job, self._outcome(job, number, states.get(number, "unknown"))))
            self.last_change = time.monotonic()
        return ended

    def close(self) -> None:
        if not self.jobs:
            return
        # submitit ignores the SIGTERM of a plain cancel, so running jobs are interrupted first.
        for options in (["--state=PENDING"], ["--state=RUNNING", "--signal=INT"], []):
            subprocess.run(["scancel", "--quiet", *options, *self.jobs], check=False)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while self.jobs and time.monotonic() < deadline:
            self.last_change = time.monotonic()
            self.wait()

    def _outcome(self, job: Job, number: str, state: str) -> Outcome:
        status = status_of(job)
        if status.state == "done":
            return Outcome("done")
        # A job that ends well without its run has found that another process holds it.
        if state == "COMPLETED" or state in _LOST_ITS_PLACE:
            return Outcome("again", f"Slurm job {number} ended as {state} before the run did.")
        cause = status.failure or f"Slurm job {number} ended as {state}."
        return Outcome("failed", f"{cause} Its output is in {self.logs / f'{number}_0_log.out'}.")


def _states() -> dict[str, str]:
    """The user's sweep jobs by number. Slurm forgets one some minutes after it has ended."""
    command = ["squeue", "--noheader", "--array", "--me", "--all", "--states=all", f"--name={JOB_NAME}", "-o", "%i %T"]
    # A user's own defaults, such as SQUEUE_PARTITION, could hide jobs.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    listed = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout
    return dict(re.findall(r"^(\S+) (\S+)$", listed, re.MULTILINE))


@contextmanager
def _outside_allocation(overruled: set[str]) -> Iterator[None]:
    """Hide the variables of a job that the sweep itself may be running in, which its own jobs would inherit."""
    # clean_env would also take away which cluster this is, and the user's defaults for sbatch.
    kept = {key: value for key, value in os.environ.items() if key.startswith(("SLURM_CONF", "SBATCH_"))}
    with submitit.helpers.clean_env():
        os.environ.update({key: value for key, value in kept.items() if key not in overruled})
        yield


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM. Jobs whose numbers were not yet known could not be cancelled."""
    caught: list[int] = []
    handlers = {
        kind: signal.signal(kind, lambda kind, _: caught.append(kind)) for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
        if caught:
            signal.raise_signal(caught[0])

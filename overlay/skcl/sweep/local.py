"""The local executor: a queue over this machine's GPUs, or over its CPU."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait

import torch

from skcl.errors import UserError
from skcl.plan.devices import choose_device
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import Job

_POLL_SECONDS = 1.0


def choose_slots(names: Sequence[str], runs_per_device: int) -> list[str]:
    """A device for each run at a time. Every device gets one run before any gets a second.

    `cuda` is every GPU. With no name it is that too, or the CPU where there is none.
    """
    if runs_per_device < 1:
        raise UserError(f"--runs-per-device must be 1 or more; got {runs_per_device}.")
    devices: list[str] = []
    for name in names or ["auto"]:
        devices += _devices(name.lower())
    return list(dict.fromkeys(devices)) * runs_per_device


def _devices(name: str) -> list[str]:
    if name == "cpu":
        return [name]
    device = choose_device(name)
    if device.type == "cuda" and ":" not in name:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [str(device)]


class Worker:
    """A training process. It ends with this one, however that ends."""

    def __init__(self, device: str) -> None:
        # The number of threads changes the rounding, so it stays what `skcl train` would use.
        self.line, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "skcl.sweep.worker", str(theirs.fileno()), device],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )

    def send(self, job: Job) -> None:
        # A process that has died shows as such when its outcome is read.
        with contextlib.suppress(OSError):
            self.line.send(job)

    def outcome(self, job: Job) -> Outcome:
        try:
            return self.line.recv()
        except (EOFError, OSError):
            self.stop()
        if (status := self.process.returncode) < 0:
            cause = f"was killed by signal {-status}; if memory ran out, train fewer runs at once"
        else:
            cause = f"ended with status {status}"
        return Outcome("failed", f"Its process {cause}. Its output is in {job.log_file}.")

    def stop(self) -> None:
        """A kill loses the epoch under way and nothing else, so there is no gentler way to wait for."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.line.close()


@dataclass
class _Slot:
    """`job` is the one that the worker has, or had last."""

    device: str
    worker: Worker | None = None
    job: Job | None = None
    busy: bool = False

    def clear(self) -> None:
        if self.worker:
            self.worker.stop()
        self.worker, self.job, self.busy = None, None, False


def _may_follow(job: Job, last: Job) -> bool:
    """Other seeds reuse a process's compiled step. Runs that never compile have none, and are often very short."""
    same_variant = job.folder.path.parent == last.folder.path.parent
    return same_variant or job.order.config.settings.compile == last.order.config.settings.compile == "false"


class LocalExecutor:
    def __init__(self, devices: Sequence[str]) -> None:
        self.slots = [_Slot(device) for device in devices]

    def adopt(self, jobs: Sequence[Job]) -> list[tuple[Job, str]]:
        return []

    def start(self, ready: Sequence[Job]) -> list[tuple[Job, str]]:
        queue, started = list(ready), []
        while free := [slot for slot in self.slots if not slot.busy]:
            if not queue:
                # An idle process would keep its share of a GPU's memory.
                for slot in free:
                    slot.clear()
                break
            slot = min(free, key=lambda slot: (self._load(slot.device), slot.worker is None))
            job = next((job for job in queue if slot.job and _may_follow(job, slot.job)), None)
            if job is None or slot.worker is None:
                slot.clear()
                job, slot.worker = queue[0], Worker(slot.device)
            queue.remove(job)
            slot.job, slot.busy = job, True
            slot.worker.send(job)
            started.append((job, f"on {slot.device}"))
        return started

    def wait(self) -> list[tuple[Job, Outcome]]:
        answered = wait([slot.worker.line for slot in self.slots if slot.worker], _POLL_SECONDS)
        ended = []
        for slot in self.slots:
            if slot.worker and slot.job and slot.worker.line in answered:
                ended.append((slot.job, outcome := slot.worker.outcome(slot.job)))
                slot.busy = False
                # After a failure nothing is known about the state of the process or of its GPU.
                if outcome.kind == "failed":
                    slot.clear()
        return ended

    def close(self) -> None:
        for slot in self.slots:
            slot.clear()

    def _load(self, device: str) -> int:
        return sum(slot.busy for slot in self.slots if slot.device == device)

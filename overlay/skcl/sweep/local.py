"""The local executor: a queue over this machine's GPUs, or over its CPU."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait
from pathlib import Path

import torch

from skcl.errors import UserError
from skcl.plan.devices import choose_device
from skcl.plan.sharing import available_threads, runs_at_once
from skcl.sweep.attempt import Call, Outcome
from skcl.sweep.job import Job

_POLL_SECONDS = 1.0


def choose_devices(names: Sequence[str]) -> list[str]:
    """`cuda` is every GPU. With no name it is that too, or the CPU where there is none."""
    return list(dict.fromkeys(device for name in names or ["auto"] for device in _devices(name.lower())))


def check_runs_per_device(count: int | None) -> None:
    if count is not None and not (isinstance(count, int) and count >= 1):
        raise UserError(f"--runs-per-device must be 1 or more; got {count}.")


def _devices(name: str) -> list[str]:
    if name == "cpu":
        return [name]
    device = choose_device(name)
    if device.type == "cuda" and ":" not in name:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [str(device)]


class Worker:
    """A training process. It ends with this one, however that ends."""

    def __init__(self, device: str, threads: int, relays: bool = False) -> None:
        """A new run gets `threads`. A worker that `relays` sends its progress here, and keeps no log."""
        self.relays, (self.line, theirs) = relays, Pipe()
        with theirs:
            arguments = [str(theirs.fileno()), device, str(threads), "relay" if relays else "log"]
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "skcl.sweep.worker", *arguments],
                env=_environment(),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )

    def send(self, job: Job) -> None:
        # A process that has died shows as such when its outcome is read.
        with contextlib.suppress(OSError):
            self.line.send(job)

    def receive(self, job: Job) -> Outcome | Call:
        try:
            return self.line.recv()
        except (EOFError, OSError):
            self.stop()
        if (status := self.process.returncode) < 0:
            cause = f"was killed by signal {-status}; if memory ran out, lower --runs-per-device"
        else:
            cause = f"ended with status {status}"
        return Outcome(
            "failed",
            f"The process of seed {job.seed} {cause}." + f" Its output is in {job.log_file}." * (not self.relays),
        )

    def stop(self) -> None:
        """A kill loses the epoch under way and nothing else, so there is no gentler way to wait for."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.line.close()


def _environment() -> dict[str, str]:
    """A worker finds the modules that this process does, and has as many threads at most."""
    path = os.pathsep.join(folder for folder in sys.path if Path(folder).is_absolute())
    return {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": str(available_threads())}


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
    """Without `runs_per_device`, each device trains as many runs side by side as pay, within the memory."""

    def __init__(self, devices: Sequence[str], runs_per_device: int | None = None) -> None:
        check_runs_per_device(runs_per_device)
        self.devices, self.runs_per_device, self.threads = list(devices), runs_per_device, 1
        self.slots: list[_Slot] = []

    def adopt(self, jobs: Sequence[Job]) -> list[tuple[Job, str]]:
        """Nothing outlives a local sweep, so this only makes room for the jobs."""
        configs, first = [job.order.config for job in jobs], torch.device(self.devices[0])
        each = self.runs_per_device or runs_at_once(configs, first, len(self.devices))
        # Every device gets one run before any gets a second.
        self.slots = [_Slot(device) for device in self.devices * each]
        self.threads = max(1, available_threads() // max(1, min(len(self.slots), len(jobs))))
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
                job, slot.worker = queue[0], Worker(slot.device, self.threads)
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
                outcome = slot.worker.receive(slot.job)
                assert isinstance(outcome, Outcome)
                ended.append((slot.job, outcome))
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

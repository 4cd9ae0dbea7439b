"""What a Slurm job runs."""

import signal
import sys
import threading
from dataclasses import dataclass, field, replace

from submitit.helpers import DelayedSubmission, TorchDistributedEnvironment

from skcl.data.loading import load_dataset
from skcl.errors import RunFailed
from skcl.sweep.attempt import attempt
from skcl.sweep.job import Job, epochs_done, record_failure

MAX_STALLS = 3


@dataclass
class SlurmTask:
    """`stalls` counts the allocations in a row that ended before an epoch did."""

    job: Job
    device: str
    processes: int = 1
    stalls: int = 0
    began_after: int = field(default=-1, init=False)

    def __call__(self) -> None:
        self.began_after = epochs_done(self.job)
        if self.processes > 1:
            # What torchrun would set. Each process sees all of the job's GPUs, and takes that of its rank.
            TorchDistributedEnvironment().export(set_cuda_visible_devices=False)
        # Pre-emption begins with SIGTERM, and the job must outlast that to be requeued. Upstream's process does not,
        # so what fails after the signal is started again, until Slurm ends the job.
        terminated = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: terminated.set())
        while (outcome := attempt(self.job, self.device, load_dataset)).kind == "failed" and terminated.is_set():
            terminated.clear()
        if outcome.kind == "failed":
            record_failure(self.job, outcome.message)
            sys.exit(outcome.message)

    def checkpoint(self) -> DelayedSubmission:
        """submitit calls this at the time limit or on pre-emption, and requeues what it returns.

        There is nothing to save, since every epoch already is.
        """
        stalls = self.stalls + 1 if epochs_done(self.job) == self.began_after else 0
        if stalls >= MAX_STALLS:
            raise RunFailed(f"Slurm stopped it {stalls} times in a row before it finished an epoch. Raise --time.")
        return DelayedSubmission(replace(self, stalls=stalls))

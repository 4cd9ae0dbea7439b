"""A process that trains the jobs that it is sent: `python -m skcl.sweep.worker DESCRIPTOR DEVICE THREADS log|relay`.

With `log` its output goes into each run's folder. With `relay` it sends its progress back, and prints where it began.
"""

import os
import signal
import sys
import threading
from functools import cache
from multiprocessing.connection import Connection
from queue import SimpleQueue

from skcl.data.loading import load_dataset
from skcl.plan.listener import Listener
from skcl.sweep.attempt import Call, Outcome, attempt
from skcl.sweep.job import Job


class _Relay(Listener):
    def __init__(self, line: Connection) -> None:
        for name in ("note", "working", "started", "step", "epoch"):
            setattr(self, name, lambda *arguments, name=name: line.send(Call(name, arguments)))


def main() -> None:
    sweep, device, threads = Connection(int(sys.argv[1])), sys.argv[2], int(sys.argv[3])
    relay = _Relay(sweep) if sys.argv[4] == "relay" else None
    os.set_inheritable(sweep.fileno(), False)
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_listen, args=(sweep, jobs), daemon=True).start()
    load = cache(load_dataset)
    while True:
        job = jobs.get()
        try:
            if not relay:
                _log_to(job)
        except OSError as error:
            sweep.send(Outcome("failed", f"Cannot write {job.log_file}: {error.strerror}."))
        else:
            sweep.send(attempt(job, device, load, threads, relay))


def _listen(sweep: Connection, jobs: SimpleQueue[Job]) -> None:
    try:
        while True:
            jobs.put(sweep.recv())
    finally:
        # The system closes the sweep's end however it dies. This process leads a group of its own, which also
        # holds whatever it has started: compilers, upstream and its loaders.
        os.killpg(os.getpid(), signal.SIGKILL)


def _log_to(job: Job) -> None:
    job.folder.path.mkdir(parents=True, exist_ok=True)
    with job.log_file.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())


if __name__ == "__main__":
    main()

"""One experiment's seeds side by side, each in a process that reports to the caller's listener."""

from collections.abc import Sequence
from contextlib import ExitStack
from multiprocessing.connection import wait

import torch

from skcl.errors import RunFailed, UserError
from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener
from skcl.plan.order import Order
from skcl.plan.sharing import available_threads
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import Job
from skcl.sweep.local import Worker


def train_side_by_side(
    experiment: Experiment, seeds: Sequence[int], device: torch.device, last: int, at_once: int, listener: Listener
) -> None:
    """The first failure stops every run, and each loses only the epoch under way."""
    queue = [Job(Order.of(experiment, seed), experiment.folder(seed), last) for seed in seeds]
    threads = max(1, available_threads() // at_once)
    busy: dict[Worker, tuple[Job, Listener]] = {}

    def hand_next(worker: Worker) -> None:
        if queue:
            busy[worker] = (queue.pop(0), listener.of_one_run())
            worker.send(busy[worker][0])
        else:
            worker.stop()

    with ExitStack() as stack:
        for _ in range(at_once):
            stack.callback((worker := Worker(str(device), threads, relays=True)).stop)
            hand_next(worker)
        while busy:
            ready = wait([worker.line for worker in busy])
            for worker in [worker for worker in busy if worker.line in ready]:
                job, own = busy[worker]
                if not isinstance(message := worker.receive(job), Outcome):
                    getattr(own, message.name)(*message.arguments)
                elif message.kind == "done":
                    del busy[worker]
                    hand_next(worker)
                else:
                    raise (UserError if message.is_mistake else RunFailed)(message.message)

"""The queue's decisions, with stand-ins for the GPUs and for the training processes."""

from collections import Counter
from multiprocessing.connection import Pipe
from pathlib import Path

import pytest
import torch

from skcl.errors import UserError
from skcl.sweep import local
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import status_of
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import plan_study
from skcl.sweep.scheduler import Watcher, run_jobs
from skcl.sweep.study import find_study


@pytest.fixture
def gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: (9, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_90"])


class Machine(Watcher):
    """Ends its oldest job at each tick, and records what ran where."""

    def __init__(self, monkeypatch, failing=()):
        self.failing, self.workers, self.running, self.events, self.loads = failing, [], [], [], []
        machine = self

        class Worker:
            def __init__(self, device, threads):
                self.device, self.threads, self.jobs, self.stopped = device, threads, [], False
                self.line, self.far_end = Pipe()
                machine.workers.append(self)

            def send(self, job):
                self.jobs.append(job)
                machine.running.append(self)

            def receive(self, job):
                machine.running.remove(self)
                return self.line.recv()

            def stop(self):
                self.stopped = True

        monkeypatch.setattr(local, "Worker", Worker)
        monkeypatch.setattr(local, "_POLL_SECONDS", 0)

    def started(self, job, where):
        self.events.append(("started", job.folder))
        self.loads.append(Counter(worker.device for worker in self.running))

    def ended(self, job, outcome):
        self.events.append((outcome.kind, job.folder))

    def tick(self):
        for worker in self.running[:1]:
            worker.far_end.send(Outcome("failed", "NaN") if worker.jobs[-1] in self.failing else Outcome("done"))


def planned(project, **keys):
    return plan_study(find_study(project.study(**keys)), Overrides(), Path("runs")).jobs


def test_the_devices_are_every_gpu_or_those_that_are_named(gpus):
    assert local.choose_devices([]) == ["cuda:0", "cuda:1", "cuda:2"]
    assert local.choose_devices(["cuda:2", "CUDA:0", "cuda:2"]) == ["cuda:2", "cuda:0"]
    with pytest.raises(UserError, match="sees 3 GPUs"):
        local.choose_devices(["cuda:3"])


def test_without_a_gpu_the_runs_divide_the_cores(project, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 12)
    monkeypatch.setattr("skcl.plan.sharing.cores", lambda: 12)
    monkeypatch.setattr("skcl.plan.sharing.machine_memory", lambda: 64e9)
    machine = Machine(monkeypatch)
    run_jobs(planned(project, variants="bcl", seeds=[0, 1, 2]), local.LocalExecutor(local.choose_devices([])), machine)
    assert machine.loads[0] == {"cpu": 3} and [worker.threads for worker in machine.workers] == [4, 4, 4]


@pytest.mark.parametrize(("seeds", "fullest"), [(1, 1), (8, 2)])
def test_runs_spread_over_the_gpus_and_never_exceed_their_share(project, gpus, monkeypatch, seeds, fullest):
    jobs, machine = planned(project, variants=["bcl", "skcl", "adapt"], seeds=list(range(seeds))), Machine(monkeypatch)
    assert run_jobs(jobs, local.LocalExecutor(local.choose_devices([]), 2), machine) == {}
    assert machine.loads[0] == dict.fromkeys(["cuda:0", "cuda:1", "cuda:2"], fullest)
    assert max(count for load in machine.loads for count in load.values()) == fullest
    assert Counter(machine.events) == {(event, job.folder): 1 for job in jobs for event in ("started", "done")}
    assert all(worker.stopped for worker in machine.workers)


def test_a_process_goes_on_to_other_seeds_but_not_to_another_variant_nor_past_a_failure(project, monkeypatch):
    jobs = planned(project, variants=["bcl", "skcl"], seeds=[0, 1, 2])
    machine = Machine(monkeypatch, failing=[jobs[3]])
    run_jobs(jobs, local.LocalExecutor(["cpu"], 1), machine)
    assert [[jobs.index(job) for job in worker.jobs] for worker in machine.workers] == [[0, 1, 2], [3], [4, 5]]


def test_frozen_runs_share_a_process(project, monkeypatch, tiny_backbone):
    machine = Machine(monkeypatch)
    jobs = planned(project, variants=["lda", "la"], recipe="frozen", backbone=str(tiny_backbone))
    run_jobs(jobs, local.LocalExecutor(["cpu"], 1), machine)
    assert [len(worker.jobs) for worker in machine.workers] == [2]


def test_an_edges_run_waits_for_its_baseline_and_fails_with_it_alone(project, monkeypatch):
    bcl0, edges0, bcl1, edges1 = jobs = planned(project, variants="edges_random", seeds=[0, 1])
    machine = Machine(monkeypatch, failing=[bcl0])
    failures = run_jobs(jobs, local.LocalExecutor(["cpu"], 4), machine)
    assert machine.events == [
        ("started", bcl0.folder), ("started", bcl1.folder), ("failed", bcl0.folder), ("failed", edges0.folder),
        ("done", bcl1.folder), ("started", edges1.folder), ("done", edges1.folder),
    ]  # fmt: skip
    assert list(failures) == [bcl0.folder, edges0.folder]
    assert status_of(edges0).state == "failed" and str(bcl0.folder.path) in status_of(edges0).failure

"""Seeing a plan through on an executor: what may start, what must wait, and what has failed."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Protocol

from skcl.plan.run_folders import is_complete
from skcl.runs.folder import RunFolder
from skcl.runs.lock import is_held
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import Job, clear_failure, damage, record_failure
from skcl.sweep.plan import Plan


class Executor(Protocol):
    def adopt(self, jobs: Sequence[Job]) -> list[tuple[Job, str]]:
        """Take over those that an earlier sweep left under way, and say where each is."""

    def start(self, ready: Sequence[Job]) -> list[tuple[Job, str]]:
        """Start as many as there is room for, and say where each is."""

    def wait(self) -> list[tuple[Job, Outcome]]:
        """Those that have ended, after waiting a short while at most."""

    def close(self) -> None:
        """Stop everything that is under way."""


class Watcher:
    """How a sweep reports progress. Ignores everything; override what is of interest."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def began(self, plan: Plan) -> None:
        """The plan's jobs are about to be trained."""

    def finished(self, plan: Plan, failures: Mapping[RunFolder, str]) -> None:
        """Each of the plan's jobs is done, or has failed."""

    def started(self, job: Job, where: str) -> None:
        """The executor has the job."""

    def held(self, job: Job) -> None:
        """Another process is training the job's run."""

    def ended(self, job: Job, outcome: Outcome) -> None:
        """The job has left the executor, or will never reach it."""

    def tick(self) -> None:
        """Called every so often."""


def run_plan(plan: Plan, executor: Executor, watcher: Watcher) -> dict[RunFolder, str]:
    """`run_jobs`, with a word to the watcher before and after."""
    watcher.began(plan)
    failures = run_jobs(plan.jobs, executor, watcher)
    watcher.finished(plan, failures)
    return failures


def run_jobs(jobs: Sequence[Job], executor: Executor, watcher: Watcher) -> dict[RunFolder, str]:
    """Train what is missing, and return why each run that failed did so. A job must come after the one it needs."""
    damaged = {job.folder: fault for job in jobs if (fault := damage(job.folder))}
    sweep = _Sweep([job for job in jobs if not (job.folder in damaged or is_complete(job.folder, job.last))], watcher)
    sweep.failures |= damaged
    with closing(executor):
        sweep.hand_over(executor.adopt(list(sweep.unfinished.values())))
        while sweep.unfinished:
            sweep.hand_over(executor.start(sweep.ready()))
            for job, outcome in executor.wait():
                sweep.end(job, outcome)
            watcher.tick()
    return sweep.failures


class _Sweep:
    def __init__(self, jobs: Sequence[Job], watcher: Watcher) -> None:
        self.watcher = watcher
        self.unfinished = {job.folder: job for job in jobs}
        self.under_way: set[RunFolder] = set()
        self.held: set[RunFolder] = set()
        self.failures: dict[RunFolder, str] = {}
        for job in jobs:
            clear_failure(job)

    def hand_over(self, started: Sequence[tuple[Job, str]]) -> None:
        for job, where in started:
            self.under_way.add(job.folder)
            self.watcher.started(job, where)

    def ready(self) -> list[Job]:
        ready = []
        for folder, job in list(self.unfinished.items()):
            if folder in self.under_way or job.needs in self.unfinished:
                continue
            if job.needs in self.failures:
                self.end(job, Outcome("failed", f"It needs the confusions of {job.needs.path}, which failed."))
            elif is_held(folder):
                if folder not in self.held:
                    self.watcher.held(job)
                self.held.add(folder)
            elif folder in self.held and is_complete(folder, job.last):
                self.end(job, Outcome("done"))
            else:
                self.held.discard(folder)
                ready.append(job)
        return ready

    def end(self, job: Job, outcome: Outcome) -> None:
        self.under_way.discard(job.folder)
        if outcome.kind != "again":
            del self.unfinished[job.folder]
        if outcome.kind == "failed":
            self.failures[job.folder] = outcome.message
            record_failure(job, outcome.message)
        self.watcher.ended(job, outcome)

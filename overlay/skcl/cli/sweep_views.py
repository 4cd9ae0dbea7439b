"""What `skcl sweep` prints."""

import signal
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from skcl.cli.console import duration, print_table, say
from skcl.cli.progress import SECONDS_BETWEEN_LINES
from skcl.runs.folder import RunFolder
from skcl.scoring.figures import DEFAULT_FIGURE, FIGURES
from skcl.scoring.summary import summarise
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import Job, State, Status, epochs_done, status_of
from skcl.sweep.plan import Plan
from skcl.sweep.scheduler import Executor, Watcher, run_jobs


def see_through(plan: Plan, executor: Executor) -> dict[RunFolder, str]:
    """Train what is missing, with its progress, and return why each run that failed did so."""
    statuses = [status_of(job) for job in plan.jobs]
    print_heading(plan)
    say(totals(statuses))
    # As an exception, so that the executor stops its runs on the way out.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        failures = run_jobs(plan.jobs, executor, SweepDisplay(statuses))
    finally:
        signal.signal(signal.SIGTERM, before)

    # From memory, because a full disk keeps a failure out of its folder.
    statuses = [
        replace(status, state="failed", failure=failures[status.job.folder])
        if status.job.folder in failures and status.state != "damaged"
        else status
        for status in map(status_of, plan.jobs)
    ]
    say()
    print_status(statuses)
    say(totals(statuses) + "\n")
    return failures


def print_heading(plan: Plan) -> None:
    say(plan.study.name + (f": {plan.study.description}" if plan.study.description else ""))
    for note in plan.notes:
        say(note)
    if paused := [job.last for job in plan.jobs if job.paused]:
        say(f"Runs pause after epoch {paused[0]}, and count as done there. Without --stop-after they go on.")


def print_runs(statuses: Sequence[Status]) -> None:
    """One row a run."""
    labels = {status.job.folder: status.job.label for status in statuses if status.state != "done"}

    def row(status: Status) -> list[str]:
        job = status.job
        after = f" for {job.needs.path.parent.name}" if job.needs in labels and status.state == "waiting" else ""
        return [job.label, status.state + after, f"{status.epochs_done}/{job.last}"]

    print_table(["run", "state", "epochs"], map(row, statuses), text_columns=2)


def print_status(statuses: Sequence[Status]) -> None:
    """One row a variant, and then each run that is running, has failed or is damaged."""
    groups = defaultdict(list)
    for status in statuses:
        groups[status.job.label.rpartition("/")[0]].append(status.state)
    shown = _states_shown(statuses)
    rows = ([name, *(str(states.count(state) or "") for state in shown)] for name, states in groups.items())
    print_table(["", *shown], rows)
    for status in statuses:
        if status.state == "running":
            say(f"running  {status.job.label}: {status.epochs_done} of {status.job.last} epochs")
        elif status.failure:
            say(f"{status.state:<9}{status.job.label}: {status.failure}")


def totals(statuses: Sequence[Status]) -> str:
    counts = Counter(status.state for status in statuses)
    epochs = sum(status.job.last for status in statuses)
    left = epochs - sum(status.epochs_done for status in statuses)
    states = ", ".join(f"{counts[state]} {state}" for state in _states_shown(statuses))
    runs = "1 run" if len(statuses) == 1 else f"{len(statuses):,} runs"
    return f"{runs}, {epochs:,} epochs: {states}; {left:,} epochs to train"


def _states_shown(statuses: Sequence[Status]) -> list[State]:
    return [state for state in get_args(State) if state != "damaged" or any(one.state == state for one in statuses)]


class SweepDisplay(Watcher):
    """A line for each event, and the totals once a minute."""

    def __init__(self, statuses: Sequence[Status]) -> None:
        self.statuses = {status.job.folder: status for status in statuses}
        self.last_line = time.monotonic()
        # Times and epochs done. The pace is of the last few alone, since the first runs may compute features.
        self.marks = deque([(self.last_line, sum(status.epochs_done for status in statuses))], maxlen=4)

    def started(self, job: Job, where: str) -> None:
        done = epochs_done(job)
        say(f"started  {job.label} {where}" + (f", resuming after epoch {done}" if done else ""))

    def held(self, job: Job) -> None:
        say(f"waiting  {job.label}: another process holds it and is training it")

    def ended(self, job: Job, outcome: Outcome) -> None:
        if outcome.kind == "done":
            config = job.folder.config()
            figures = summarise(job.folder.metrics(), config.keeps, config.extra_epochs).scores
            say(f"done     {job.label}: {FIGURES[DEFAULT_FIGURE].label} {figures[DEFAULT_FIGURE]:.2f}")
        else:
            say(f"{'failed' if outcome.kind == 'failed' else 'waiting':<9}{job.label}: {outcome.message}")

    def tick(self) -> None:
        if (now := time.monotonic()) - self.last_line < SECONDS_BETWEEN_LINES:
            return
        self.last_line = now
        self.statuses |= {folder: status_of(old.job) for folder, old in self.statuses.items() if old.state != "done"}
        statuses = list(self.statuses.values())
        if (done := sum(status.epochs_done for status in statuses)) > self.marks[-1][1]:
            self.marks.append((now, done))
        began, trained = self.marks[0][0], done - self.marks[0][1]
        left = sum(status.job.last - status.epochs_done for status in statuses if status.state != "failed")
        pace = f", about {duration((now - began) / trained * left)} at this pace" if trained > 0 and left else ""
        say(totals(statuses) + pace)

"""What the commands that run a study print."""

import signal
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self, get_args

from skcl.cli.console import print_table, say
from skcl.cli.progress import SECONDS_BETWEEN_LINES
from skcl.output.text import duration
from skcl.runs.folder import RunFolder
from skcl.sweep.job import State, Status, status_of
from skcl.sweep.plan import Plan
from skcl.sweep.progress import EventLines


def print_preview(plan: Plan, by_variant: bool) -> None:
    statuses = [status_of(job) for job in plan.jobs]
    EventLines().began(plan)
    (print_status if by_variant else print_runs)(statuses)
    say(totals(statuses))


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


class SweepDisplay(EventLines):
    """It adds the totals once a minute, and a table at the end. While it is entered, SIGTERM is an exception."""

    def __enter__(self) -> Self:
        # So that the executor stops its runs on the way out.
        self.handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        return self

    def __exit__(self, *error: object) -> None:
        signal.signal(signal.SIGTERM, self.handler)

    def began(self, plan: Plan) -> None:
        super().began(plan)
        statuses = [status_of(job) for job in plan.jobs]
        say(totals(statuses))
        self.statuses = {status.job.folder: status for status in statuses}
        self.last_line = time.monotonic()
        # Times and epochs done. The pace is of the last few alone, since the first runs may compute features.
        self.marks = deque([(self.last_line, sum(status.epochs_done for status in statuses))], maxlen=4)

    def finished(self, plan: Plan, failures: Mapping[RunFolder, str]) -> None:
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

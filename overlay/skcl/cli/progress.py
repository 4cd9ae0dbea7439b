"""Progress with the time left: a bar for each run on a terminal, and plain lines in a log file."""

import time
from collections import deque
from statistics import median_low
from types import TracebackType
from typing import Self

from rich.progress import BarColumn, Progress, TaskID, TextColumn

from skcl.cli.console import console, say
from skcl.output.text import duration, printable
from skcl.plan.listener import Listener, epoch_figures
from skcl.runs.folder import Metrics

SECONDS_BETWEEN_LINES = 60
_EPOCHS_TIMED = 5
# After the first step, which is cold.
_STEPS_TIMED = 3


class ProgressDisplay(Listener):
    """The time left covers every run of the command, and comes from its own steps and epochs on either engine.

    `on_cpu` is said before training on a CPU.
    """

    def __init__(self, on_cpu: str = "") -> None:
        self.on_cpu, self.epochs_left, self.at_once, self.owes_estimate = on_cpu, 0, 1, False
        self.durations: deque[float] = deque(maxlen=_EPOCHS_TIMED)
        screen = console()
        columns = (BarColumn(bar_width=16), TextColumn("{task.description}", markup=False))
        self.bar = Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
        self.runs: list[_RunDisplay] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def note(self, text: str) -> None:
        say(printable(text))

    def planned(self, epochs: int, at_once: int, on_cpu: bool) -> None:
        self.epochs_left, self.at_once, self.owes_estimate = epochs, at_once, on_cpu
        if on_cpu and self.on_cpu:
            say(self.on_cpu)
        if not self.bar.disable:
            self.bar.start()

    def of_one_run(self) -> Listener:
        self.runs.append(_RunDisplay(self))
        return self.runs[-1]

    def time_left(self, by_steps: float | None = None) -> str:
        """`by_steps` is an epoch's length as its first steps suggest, which serves until one has ended."""
        # The lower median, because a first epoch includes start-up and compilation.
        seconds = median_low(self.durations) if self.durations else by_steps
        epochs = self.epochs_left - sum(run.share_of_epoch for run in self.runs)
        if seconds is None or epochs <= 0:
            return ""
        left = duration(seconds * epochs / self.at_once)
        if self.owes_estimate:
            self.owes_estimate = False
            say(
                f"On this CPU an epoch takes roughly {duration(seconds)}, so the {self.epochs_left} that are left take "
                f"{left}. Ctrl-C stops; the same command resumes."
            )
        return f"  {left} left"


class _RunDisplay(Listener):
    def __init__(self, whole: ProgressDisplay) -> None:
        self.whole, self.bar = whole, whole.bar
        self.task: TaskID = self.bar.add_task("starting", total=None)
        self.label = self.work = ""
        self.epochs_done = self.last_epoch = self.steps_per_epoch = 0
        self.share_of_epoch = 0.0
        self.epoch_began = self.last_line = time.monotonic()
        # When the first step of the epoch, or the first image of the work, was reported, and its number.
        self.first_step: tuple[float, int] | None = None
        self.work_began = (0.0, 0)

    def note(self, text: str) -> None:
        self.whole.note(text)

    def working(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if label != self.work:
            self.work, self.work_began, self.last_line = label, (now, done), now
            say(f"Computing {label}: {total:,}, once for all seeds and variants")
        began, done_then = self.work_began
        left = f"  {duration((now - began) / (done - done_then) * (total - done))} left" if done > done_then else ""
        self._show(f"{label}  {done:,}/{total:,}{left}", done, total)

    def started(self, label: str, epochs_done: int, last_epoch: int, steps_per_epoch: int) -> None:
        self.label, self.epochs_done, self.last_epoch = label, epochs_done, last_epoch
        self.steps_per_epoch = steps_per_epoch
        self.epoch_began = self.last_line = time.monotonic()
        say(f"{label}: " + (f"resuming after epoch {epochs_done}" if epochs_done else "starting"))

    def step(self, steps_done: int, loss: float | None) -> None:
        now = time.monotonic()
        self.first_step = began, first = self.first_step or (now, steps_done)
        self.share_of_epoch = min(1, steps_done / self.steps_per_epoch)
        timed = steps_done - first
        by_steps = (now - began) / timed * self.steps_per_epoch if timed >= _STEPS_TIMED else None
        text = f"{self.label}  epoch {self.epochs_done + 1}/{self.last_epoch}  step {steps_done}/{self.steps_per_epoch}"
        text += ("" if loss is None else f"  loss {loss:.3f}") + self.whole.time_left(by_steps)
        self._show(text, self.epochs_done + self.share_of_epoch, self.last_epoch)

    def epoch(self, metrics: Metrics) -> None:
        now, whole = time.monotonic(), self.whole
        # The clock has seen only the end of an epoch that was resumed.
        whole.durations.append(max(now - self.epoch_began, metrics["seconds"]))
        whole.epochs_left -= 1
        self.epoch_began = self.last_line = now
        self.epochs_done, self.share_of_epoch, self.first_step = metrics["epoch"], 0.0, None
        self.bar.update(self.task, visible=self.epochs_done < self.last_epoch)
        say(f"{self.label}  epoch {self.epochs_done}/{self.last_epoch}  {epoch_figures(metrics)}{whole.time_left()}")

    def _show(self, text: str, done: float, total: int) -> None:
        self.bar.update(self.task, description=text, completed=done, total=total, visible=True)
        if self.bar.disable and (now := time.monotonic()) - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            say(text)

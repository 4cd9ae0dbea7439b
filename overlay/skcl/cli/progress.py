"""Progress with the time left: a bar on a terminal, plain lines in a log file."""

import time
from collections import deque
from collections.abc import Callable
from types import TracebackType
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from skcl.cli.console import console, duration, say
from skcl.output.text import printable
from skcl.plan.listener import Listener, epoch_figures
from skcl.runs.folder import Metrics

SECONDS_BETWEEN_LINES = 60
_EPOCHS_TIMED = 5


class ProgressDisplay(Listener):
    """The time left covers every run of the command. `on_cpu` is said beside the first estimate of it on a CPU."""

    def __init__(self, on_cpu: str = "") -> None:
        self.on_cpu, self.epochs_left = on_cpu, 0
        self.label = self.work = ""
        self.work_began = (0.0, 0)
        self.epochs_done = self.last_epoch = self.steps_done = self.steps_per_epoch = 0
        self.durations: deque[float] = deque(maxlen=_EPOCHS_TIMED)
        self.epoch_began = self.first_step = self.last_line = time.monotonic()
        self.first_steps_done = 0
        screen = console()
        columns = (BarColumn(bar_width=16), TextColumn("{task.description}", markup=False))
        self.bar = Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
        self.task = self.bar.add_task("starting", total=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def note(self, text: str) -> None:
        say(printable(text))

    def planned(self, epochs: int, epoch_seconds: Callable[[], float | None]) -> None:
        self.epochs_left = epochs
        if seconds := epoch_seconds():
            say(
                f"On this CPU an epoch takes roughly {duration(seconds)}, so {epochs} to train take "
                f"{duration(seconds * epochs)}. Ctrl-C stops; the same command resumes."
            )
            if self.on_cpu:
                say(self.on_cpu)
        if not self.bar.disable:
            self.bar.start()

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
        self.steps_done, self.steps_per_epoch = 0, steps_per_epoch
        self.epoch_began = self.last_line = time.monotonic()
        say(f"{label}: " + (f"resuming after epoch {epochs_done}" if epochs_done else "starting"))

    def step(self, steps_done: int, loss: float | None) -> None:
        now = time.monotonic()
        if not self.steps_done:
            self.first_step, self.first_steps_done = now, steps_done
        self.steps_done = steps_done
        text = f"{self.label}  epoch {self.epochs_done + 1}/{self.last_epoch}  step {steps_done}/{self.steps_per_epoch}"
        text += ("" if loss is None else f"  loss {loss:.3f}") + self._time_left()
        self._show(text, self.epochs_done + steps_done / self.steps_per_epoch, self.last_epoch)

    def epoch(self, metrics: Metrics) -> None:
        now = time.monotonic()
        self.durations.append(now - self.epoch_began)
        self.epoch_began = self.last_line = now
        self.epochs_done, self.steps_done = metrics["epoch"], 0
        self.epochs_left -= 1
        say(f"{self.label}  epoch {self.epochs_done}/{self.last_epoch}  {epoch_figures(metrics)}{self._time_left()}")

    def _show(self, text: str, done: float, total: int) -> None:
        self.bar.update(self.task, description=text, completed=done, total=total)
        if self.bar.disable and (now := time.monotonic()) - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            say(text)

    def _time_left(self) -> str:
        if self.durations:
            # The lower median, because a first epoch includes start-up and compilation.
            epoch_seconds = sorted(self.durations)[(len(self.durations) - 1) // 2]
        elif (steps_timed := self.steps_done - self.first_steps_done) > 0:
            epoch_seconds = (time.monotonic() - self.first_step) / steps_timed * self.steps_per_epoch
        else:
            return ""
        left = epoch_seconds * (self.epochs_left - self.steps_done / self.steps_per_epoch)
        return f"  {duration(left)} left" if left > 0 else ""

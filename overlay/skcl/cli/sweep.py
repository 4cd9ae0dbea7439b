"""`skcl sweep`."""

import signal
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import FlagCreatePairsOff, UseAppendAction, arg

from skcl.cli.console import say
from skcl.cli.sweep_views import SweepDisplay, print_heading, print_runs, print_status, totals
from skcl.errors import RunFailed, UserError
from skcl.settings import parse_assignments
from skcl.sweep.job import status_of
from skcl.sweep.local import LocalExecutor, choose_slots
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import Plan, plan_study
from skcl.sweep.scheduler import Executor, run_jobs
from skcl.sweep.study import find_study


@dataclass(frozen=True)
class StudyOptions:
    """These replace what the study says, for all of its runs."""

    data: Annotated[list[list[str]], UseAppendAction, arg(metavar="[NAME=]FOLDER")] = field(default_factory=list)
    """Your own copy of the study's data, or of its data set NAME."""
    imbalance: Annotated[float | None, arg(metavar="RATIO")] = None
    """Cut the training set to this ratio. A folder is not cut without it."""
    graph: Annotated[str | None, arg(metavar="FILE")] = None
    """A graph from `skcl graph`."""
    seeds: tuple[int, ...] = ()
    """One run for each."""
    engine: Annotated[str | None, arg(metavar="native|official")] = None
    """The native engine trains the official recipe too, and needs no upstream."""
    batch_size: Annotated[int | None, arg(metavar="B")] = None
    """Short for --set batch_size=B."""
    set: Annotated[list[list[str]], UseAppendAction, arg(metavar="KEY=VALUE")] = field(default_factory=list)
    """Change any setting in docs/settings.md."""

    def overrides(self) -> Overrides:
        changes = parse_assignments(assignment for group in self.set for assignment in group)
        if self.batch_size is not None:
            changes["batch_size"] = self.batch_size
        data = [entry for group in self.data for entry in group]
        return Overrides(data, self.seeds, self.imbalance, self.engine, self.graph, changes)


@dataclass(frozen=True)
class SlurmOptions:
    """What each run asks for, with --executor slurm."""

    partition: Annotated[str | None, arg(metavar="NAME")] = None
    """The cluster's default if not given."""
    account: Annotated[str | None, arg(metavar="NAME")] = None
    """The account to charge."""
    time: Annotated[str | None, arg(metavar="MINUTES|H:MM:SS")] = None
    """The limit of one job; 120 minutes if not given. A run that needs longer is requeued."""
    gpus: Annotated[str | None, arg(metavar="[TYPE:]N")] = None
    """1 if not given; 0 trains on the CPU."""
    cpus: Annotated[int | None, arg(metavar="N")] = None
    """The cluster's default if not given."""
    sbatch: Annotated[list[list[str]], UseAppendAction, arg(metavar="KEY=VALUE")] = field(default_factory=list)
    """Other options of sbatch, such as mem=16G."""


def run(
    study: Annotated[str, arg(metavar="STUDY")],
    /,
    changes: Annotated[StudyOptions, arg(name="study")],
    slurm: SlurmOptions,
    executor: Literal["local", "slurm"] = "local",
    dry_run: FlagCreatePairsOff[bool] = False,
    status: FlagCreatePairsOff[bool] = False,
    out: Annotated[Path, arg(metavar="DIR")] = Path("runs"),
    device: Annotated[tuple[str, ...], arg(metavar="cpu|cuda|cuda:N")] = (),
    runs_per_device: Annotated[int, arg(metavar="N")] = 1,
    stop_after: Annotated[int | None, arg(metavar="EPOCHS")] = None,
) -> None:
    """Train every run of a study, and write its report. Running it again does only what is missing.

    Args:
        study: A TOML file (see docs/sweeps.md), or one of paper, official-200, official-300, own-framework and
            fresh-seeds.
        executor: A queue on this machine, or job arrays on Slurm.
        dry_run: List the runs and what is already done. Nothing is trained, written or downloaded.
        status: Show what is done, running, failed and waiting.
        out: Where run folders go. The report goes to reports/STUDY there.
        device: One or more. Every GPU if not given, or the CPU if there is none.
        runs_per_device: How many runs share each device.
        stop_after: Pause each run when it has this many epochs. The schedule stays that of the whole run.
    """
    out, chosen, overrides = out.expanduser(), find_study(study), changes.overrides()
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file, and --out takes a folder. Choose another.")
    if dry_run or status:
        plan = plan_study(chosen, overrides, out, stop_after, preview=True)
        statuses = [status_of(job) for job in plan.jobs]
        print_heading(plan)
        (print_status if status else print_runs)(statuses)
        say(totals(statuses))
        return
    if executor == "slurm":
        runner = _slurm_executor(slurm, device, runs_per_device, out)
    elif slurm != SlurmOptions():
        given = next(key for key, value in vars(slurm).items() if value not in (None, []))
        raise UserError(f"--{given} is for Slurm. Add --executor slurm, or choose this machine's GPUs with --device.")
    else:
        runner = LocalExecutor(choose_slots(device, runs_per_device))
    _sweep(plan_study(chosen, overrides, out, stop_after), runner)


def _slurm_executor(options: SlurmOptions, devices: tuple[str, ...], runs_per_device: int, out: Path) -> Executor:
    from skcl.sweep.slurm import Resources, SlurmExecutor

    if runs_per_device != 1 or devices not in ((), ("cpu",), ("cuda",)):
        raise UserError("Slurm chooses each run's GPU. Drop --device and --runs-per-device, and use --gpus.")
    pairs = (entry.partition("=") for group in options.sbatch for entry in group)
    resources = Resources(
        time=options.time or Resources.time,
        gpus="0" if devices == ("cpu",) else options.gpus or Resources.gpus,
        partition=options.partition,
        account=options.account,
        cpus=options.cpus,
        others={key.replace("_", "-"): value if equals else True for key, equals, value in pairs},
    )
    return SlurmExecutor(resources, out)


def _sweep(plan: Plan, executor: Executor) -> None:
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
        if status.job.folder in failures
        else status
        for status in map(status_of, plan.jobs)
    ]
    say()
    print_status(statuses)
    say(totals(statuses) + "\n")
    _report(plan, tolerant=bool(failures))
    if failures:
        raise RunFailed(
            f"{len(failures)} of {len(plan.jobs)} runs failed, as listed above. The same command retries them."
        )


def _report(plan: Plan, tolerant: bool) -> None:
    """`tolerant` keeps a report that cannot be written from hiding the runs that failed."""
    from skcl.sweep.report import report_study

    try:
        if page := report_study(plan, say):
            say(f"Wrote {page}")
    except (UserError, OSError) as error:
        if not tolerant:
            raise
        say(f"No report: {error}")

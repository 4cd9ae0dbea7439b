"""`skcl sweep`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import FlagCreatePairsOff, UseAppendAction, arg

from skcl.cli.console import say
from skcl.cli.data_options import DataOptions
from skcl.cli.sweep_views import print_heading, print_runs, print_status, see_through, totals
from skcl.errors import RunFailed, UserError
from skcl.options import split_assignments
from skcl.sweep.job import status_of
from skcl.sweep.local import LocalExecutor, choose_slots
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import Plan, plan_study
from skcl.sweep.scheduler import Executor
from skcl.sweep.study import READING, find_study


@dataclass(frozen=True)
class StudyOptions(DataOptions):
    """These replace what the study says, for all of its runs."""

    data: Annotated[list[list[str]], UseAppendAction, arg(metavar="[NAME=]FOLDER")] = field(default_factory=list)
    """Your own copy of the study's data, or of its data set NAME."""
    method: Annotated[list[list[str]], UseAppendAction, arg(metavar="FILE.py:CLASS")] = field(default_factory=list)
    """Your own methods, or other variants, to train beside the study's."""
    epochs: Annotated[int | None, arg(metavar="N")] = None
    """The length of every schedule."""
    recipe: Annotated[str | None, arg(metavar="RECIPE")] = None
    """As in `skcl train`. The frozen and finetune recipes bring their usual length."""
    backbone: Annotated[str | None, arg(metavar="NAME|FOLDER|RUN")] = None
    """As in `skcl train`. Without --recipe, it is frozen."""
    graph: Annotated[str | None, arg(metavar="FILE")] = None
    """A graph from `skcl graph`."""
    seeds: tuple[int, ...] = ()
    """One run for each."""
    engine: Annotated[str | None, arg(metavar="native|official")] = None
    """The native engine trains the official recipe too, and needs no upstream."""
    batch_size: Annotated[int | None, arg(metavar="B")] = None
    """Short for --set batch_size=B."""
    set: Annotated[list[list[str]], UseAppendAction, arg(metavar="KEY=VALUE")] = field(default_factory=list)
    """Change any setting in docs/settings.md, or a method's option, in the variants that read it."""

    def overrides(self) -> Overrides:
        changes: dict[str, object] = {}
        changes |= split_assignments(assignment for group in self.set for assignment in group)
        if self.batch_size is not None:
            changes["batch_size"] = self.batch_size
        return Overrides(
            data=[entry for group in self.data for entry in group],
            seeds=self.seeds,
            imbalance=self.imbalance,
            engine=self.engine,
            graph=self.graph,
            changes=changes,
            epochs=self.epochs,
            recipe=self.recipe,
            backbone=self.backbone,
            methods=[entry for group in self.method for entry in group],
            reading=self.given(READING),
        )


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
    """One for each process if not given; 0 trains on the CPU."""
    processes: Annotated[int | None, arg(metavar="N")] = None
    """How many share each run's batches, on one node; 1 if not given."""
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
        study: A TOML file (see docs/sweeps.md), or one of paper, official-200, official-300, own-framework,
            ablations, fresh-seeds and baselines.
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
        time=options.time,
        gpus="0" if devices == ("cpu",) else options.gpus,
        partition=options.partition,
        account=options.account,
        cpus=options.cpus,
        others={key.replace("_", "-"): value if equals else True for key, equals, value in pairs},
        processes=1 if options.processes is None else options.processes,
    )
    return SlurmExecutor(resources, out)


def _sweep(plan: Plan, executor: Executor) -> None:
    failures = see_through(plan, executor)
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

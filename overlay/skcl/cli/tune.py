"""`skcl tune`."""

import sys
from contextlib import redirect_stdout
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import FlagCreatePairsOff, arg

from skcl.api.sweep import Machines
from skcl.api.tune import preview_tuning, tune_study
from skcl.cli.console import say
from skcl.cli.study_options import SlurmOptions, StudyOptions
from skcl.cli.sweep_views import SweepDisplay, print_preview


def run(
    study: Annotated[str, arg(metavar="STUDY.toml")],
    /,
    changes: Annotated[StudyOptions, arg(name="study")],
    slurm: SlurmOptions,
    executor: Literal["local", "slurm"] = "local",
    dry_run: FlagCreatePairsOff[bool] = False,
    status: FlagCreatePairsOff[bool] = False,
    out: Annotated[Path, arg(metavar="DIR")] = Path("runs"),
    device: Annotated[tuple[str, ...], arg(metavar="cpu|cuda|cuda:N")] = (),
    runs_per_device: Annotated[int | None, arg(metavar="N")] = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Give each method as many trials, choose on validation images, and test the winners. Running it again resumes.

    Args:
        study: A TOML file with grids or ranges (see docs/sweeps.md).
        executor: A queue on this machine, or job arrays on Slurm.
        dry_run: List the trials and what is already done. Nothing is trained or written.
        status: Show what is done, running, failed and waiting.
        out: Where run folders go. The report goes to reports/STUDY there.
        device: One or more. Every GPU if not given, or the CPU if there is none.
        runs_per_device: How many runs share each device. By default as many as pay, within the memory.
        json: Print the trials and the winners' runs as one JSON object. Progress then goes to standard error.
    """
    if dry_run or status:
        for plan in preview_tuning(study, changes.overrides(), out):
            print_preview(plan, by_variant=status)
        return
    machines = Machines(executor, device, runs_per_device, slurm.given())
    with redirect_stdout(sys.stderr if json else sys.stdout), SweepDisplay() as display:
        tuning = tune_study(study, changes.overrides(), out, machines, display)
    say(dumps(tuning.to_dict(), indent=1) if json else f"\n{tuning}")

"""`skcl sweep`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import FlagCreatePairsOff, UseAppendAction, arg

from skcl.api.sweep import Machines, preview_study, sweep
from skcl.cli.study_options import SlurmOptions, StudyOptions
from skcl.cli.sweep_views import SweepDisplay, print_preview


def run(
    study: Annotated[str, arg(metavar="STUDY")],
    /,
    changes: Annotated[StudyOptions, arg(name="study")],
    slurm: SlurmOptions,
    method: Annotated[tuple[tuple[str, ...], ...], UseAppendAction, arg(metavar="FILE.py:CLASS")] = (),
    executor: Literal["local", "slurm"] = "local",
    dry_run: FlagCreatePairsOff[bool] = False,
    status: FlagCreatePairsOff[bool] = False,
    out: Annotated[Path, arg(metavar="DIR")] = Path("runs"),
    device: Annotated[tuple[str, ...], arg(metavar="cpu|cuda|cuda:N")] = (),
    runs_per_device: Annotated[int | None, arg(metavar="N")] = None,
    stop_after: Annotated[int | None, arg(metavar="EPOCHS")] = None,
) -> None:
    """Train every run of a study, and write its report. Running it again does only what is missing.

    Args:
        study: A TOML file (see docs/sweeps.md), or one of paper, official-200, official-300, own-framework,
            ablations, fresh-seeds and baselines.
        method: Your own methods, or other variants, to train beside the study's.
        executor: A queue on this machine, or job arrays on Slurm.
        dry_run: List the runs and what is already done. Nothing is trained, written or downloaded.
        status: Show what is done, running, failed and waiting.
        out: Where run folders go. The report goes to reports/STUDY there.
        device: One or more. Every GPU if not given, or the CPU if there is none.
        runs_per_device: How many runs share each device. By default as many as pay, within the memory.
        stop_after: Pause each run when it has this many epochs. The schedule stays that of the whole run.
    """
    overrides = replace(changes.overrides(), methods=[entry for group in method for entry in group])
    if dry_run or status:
        print_preview(preview_study(study, overrides, out, stop_after), by_variant=status)
        return
    with SweepDisplay() as display:
        sweep(study, overrides, out, Machines(executor, device, runs_per_device, slurm.given()), display, stop_after)

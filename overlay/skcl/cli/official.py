"""`run_official.sh`."""

import shlex
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import print_table, say
from skcl.cli.options import RunOptions
from skcl.data.spec import option
from skcl.plan.request import Request

if TYPE_CHECKING:
    from skcl.plan.experiment import Experiment


def run(
    variant: Annotated[str, arg(metavar="VARIANT")],
    epochs: Annotated[int, arg(metavar="EPOCHS")],
    /,
    options: Annotated[RunOptions, arg(name="")],
    dry_run: FlagCreatePairsOff[bool] = False,
) -> None:
    """Train on the patched ConCutMix code. Running it again resumes.

    For a whole stage of the paper, run `bash run_official.sh official-200` or `official-300`, with no EPOCHS.

    Args:
        variant: concutmix, skcl_full, skcl_full05, skcl_coarse, skcl_fine, skcl_adapt, skcl_ls or skcl_all.
        epochs: The length of the schedule.
        dry_run: Print the resolved settings and upstream's exact command. Nothing is trained or downloaded.
    """
    from skcl.cli.training import train_and_print
    from skcl.data.outline import outline_or_dataset
    from skcl.engines import ready

    if dry_run:
        given = options.arguments()
        request = Request(
            "official",
            variant,
            epochs,
            None,
            given["data"],
            None,
            options.graph,
            given["set"],
            options.name,
            options.out.expanduser(),
        )
        _show(ready(request, outline_or_dataset), options)
    else:
        advice = f"The native engine trains the same variant faster: {_native(variant, epochs, options)}"
        train_and_print(variant, options, advice, engine="official", epochs=epochs)


def _show(experiment: "Experiment", options: RunOptions) -> None:
    from skcl.official.launcher import expanded_command, project_dir, upstream_command
    from skcl.plan.selection import FIXED

    say(f"{experiment.name}, {experiment.epochs} epochs on {experiment.dataset.name}. Nothing is trained.\n")
    values = {key: value for key, value in (*experiment.settings, *experiment.options) if key not in FIXED["official"]}
    rows = ([key, str(value).lower(), "changed" * (key in experiment.changes)] for key, value in values.items())
    print_table(["setting", "value", ""], rows, text_columns=3)
    for seed in dict.fromkeys(options.seeds):
        command = upstream_command(experiment, seed, experiment.last_epoch(options.stop_after))
        say(f"\nseed {seed}, in {project_dir() / 'upstream' / 'run_files'}:\n  {shlex.join(['bash', *command])}")
        say(f"which runs (of an option that is repeated, the last counts):\n  {shlex.join(expanded_command(command))}")


def _native(variant: str, epochs: int, options: RunOptions) -> str:
    """The command that trains the same runs on the native engine."""
    words = ["skcl", "train", variant, "--recipe", "official", "--epochs", str(epochs)]
    usual = RunOptions()
    for key, value in vars(options).items():
        if value != getattr(usual, key):
            values = chain(*value) if key == "set" else value if isinstance(value, tuple) else [value]
            words += [option(key), *map(str, values)]
    return shlex.join(words)

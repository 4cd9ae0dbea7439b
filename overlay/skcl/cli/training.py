"""Training from the command line: the progress display, and the closing table."""

import os
from typing import Any

from skcl.api.runs import Runs
from skcl.api.train import train
from skcl.cli.options import RunOptions
from skcl.cli.progress import ProgressDisplay
from skcl.cli.results import print_results


def train_and_print(variant: str, options: RunOptions, on_cpu: str = "", **choices: Any) -> Runs:
    """`choices` are further arguments of `skcl.train`. `on_cpu` is said beside the estimate of the time on a CPU."""
    arguments = options.arguments() | choices
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and os.environ.get("RANK") != "0":
        # Of the processes that torchrun has started, only the first speaks.
        return train(variant, progress=False, **arguments)
    with ProgressDisplay(on_cpu) as display:
        runs = train(variant, progress=display, **arguments)
    print_results([run.folder for run in runs])
    return runs

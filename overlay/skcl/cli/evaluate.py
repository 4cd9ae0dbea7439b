"""`skcl evaluate`."""

from json import dumps
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import say
from skcl.cli.data_options import DataOptions
from skcl.plan.freed_memory import keeping_freed_memory
from skcl.runs.folder import find_one_run


def run(
    model: Annotated[Path, arg(metavar="MODEL")],
    folder: Annotated[str, arg(metavar="FOLDER")],
    /,
    options: Annotated[DataOptions, arg(name="")],
    out: Annotated[Path | None, arg(metavar="DIR")] = None,
    method: Annotated[str | None, arg(metavar="FILE.py:CLASS")] = None,
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Score a model on new labelled images, and write a page that shows its mistakes.

    Args:
        model: A run's folder, of either engine, or an export.
        folder: It has a folder for each class, named as in the model. If it has test/ or val/, only that is scored.
        out: The folder for the page, and for the scores that `skcl compare` reads; MODEL-on-FOLDER if not given.
        method: Your own method's file, if it gives the run's scores.
        device: The first GPU, if there is one.
        json: Print one JSON object.
    """
    home = find_one_run(model.expanduser()).path

    from skcl.api.evaluate_model import evaluate_model, short_name

    out = out or Path(f"{short_name(home)}-on-{short_name(Path(folder))}")
    with keeping_freed_memory():
        result = evaluate_model(model, options.spec(folder), out, method, device)
    say(dumps(result.to_dict(), indent=1) if json else str(result))

"""`skcl fit`."""

import sys
from contextlib import redirect_stdout
from json import dumps
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, UseAppendAction, arg

from skcl.cli.console import say
from skcl.cli.data_options import DataOptions
from skcl.cli.progress import ProgressDisplay
from skcl.output.text import printable


def run(
    folder: Annotated[str, arg(metavar="FOLDER")],
    /,
    out: Annotated[Path, arg(metavar="MODEL")],
    options: Annotated[DataOptions, arg(name="")],
    page: Annotated[Path | None, arg(metavar="DIR")] = None,
    backbone: Annotated[list[list[str]], UseAppendAction, arg(metavar="NAME|FOLDER|RUN")] = [],  # noqa: B006
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Make a model from a folder of photographs, and say how good it is. Run it again after adding photographs.

    Args:
        folder: It has a folder for each class. If it has train/, the images of val/ and test/ are only scored.
        out: The folder for the model. An earlier model there is replaced once the new one is whole.
        page: The folder for the page that shows the mistakes; MODEL-report if not given.
        backbone: One or several to choose from; google/siglip-base-patch16-224 if not given.
        device: The first GPU, if there is one.
        json: Print one JSON object, and the progress to standard error.
    """
    from skcl.api.fit import fit
    from skcl.report.model_page import MODEL_PAGE

    backbones = [name for group in backbone for name in group]
    page = page or Path(f"{out.resolve() if out.name in ('', '..') else out}-report")
    with redirect_stdout(sys.stderr if json else sys.stdout):
        with ProgressDisplay() as display:
            model = fit(options.spec(folder), out=out, page=page, backbone=backbones, device=device, progress=display)
        if not json:
            say(f"\n{model.result}\n")
        say(printable(f"Wrote the model to {out}. Its mistakes and the doubtful labels are in {page / MODEL_PAGE}."))
    if json:
        say(dumps(model.result.to_dict(), indent=1))

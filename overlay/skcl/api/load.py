"""`skcl.load`: a trained run of either engine, or an export, as an `nn.Module`."""

import os
from pathlib import Path

from skcl.api.messages import naming_arguments
from skcl.api.runs import Run
from skcl.inference.model import Model, load_model
from skcl.methods.base import Method
from skcl.runs.folder import find_one_run


@naming_arguments
def load(path: str | os.PathLike[str], method: str | type[Method] | None = None) -> Model:
    """The run or export at `path`, on the CPU and in evaluation mode.

    Its weights are those whose score the run reports: of the epoch that validation chose, or else the latest.
    Loading runs no code that a folder names. So where a method of your own gives the scores, name it again as
    `method`: FILE.py:CLASS, or the class. It must be the code that was trained.
    """
    if method is None and isinstance(path, Run):
        method = path.method
    return load_model(find_one_run(Path(path).expanduser()), method)

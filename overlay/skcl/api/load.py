"""`skcl.load`: a trained run of either engine, or an export, as an `nn.Module`."""

import os
from dataclasses import replace
from pathlib import Path

from skcl.api.messages import naming_arguments
from skcl.api.runs import Run
from skcl.data.spec import DataSpec, check_spec
from skcl.inference.model import Model, load_model
from skcl.methods.base import Method
from skcl.runs.folder import find_one_run


@naming_arguments
def load(
    path: str | os.PathLike[str], method: str | type[Method] | None = None, *, pixel_max: int | None = None
) -> Model:
    """The run or export at `path`, on the CPU and in evaluation mode.

    Its weights are those whose score the run reports: of the epoch that validation chose, or else the latest.
    Loading runs no code that a folder names. So where a method of your own gives the scores, name it again as
    `method`: FILE.py:CLASS, or the class. It must be the code that was trained.
    `pixel_max` is the value that is white in 16-bit images, if it is not the training images'.
    """
    check_spec(DataSpec(pixel_max=pixel_max))
    if method is None and isinstance(path, Run):
        method = path.method
    model = load_model(find_one_run(Path(path).expanduser()), method)
    model.decoding = replace(model.decoding, pixel_max=pixel_max or model.decoding.pixel_max)
    return model

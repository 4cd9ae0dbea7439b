"""The training process: `python -m skcl.official.entry main.py ARGUMENTS`, in place of `python main.py ARGUMENTS`."""

import multiprocessing
import os
import runpy
import sys
from pathlib import Path

import torch

from skcl.errors import RunFailed, UserError
from skcl.official import events
from skcl.official.cpu import redirect_cuda_to_cpu

WORKING_DIR_VARIABLE = "SKCL_WORKING_DIR"


def main() -> None:
    script = Path(sys.argv[1]).resolve()
    sys.argv = [str(script), *sys.argv[2:]]
    sys.path.insert(0, str(script.parent))
    # Upstream's transforms hold lambdas, which only forked workers can inherit.
    multiprocessing.set_start_method("fork")
    if not torch.cuda.is_available():
        redirect_cuda_to_cpu()
    if events.CHANNEL_VARIABLE in os.environ:
        events.die_with_launcher()
    # Back to where the user stands, which is what --extra-loss is relative to.
    os.chdir(os.environ.get(WORKING_DIR_VARIABLE, "."))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except (UserError, RunFailed, OSError) as error:
        events.send("error", text=str(error), mistake=not isinstance(error, RunFailed))
        raise


if __name__ == "__main__":
    main()

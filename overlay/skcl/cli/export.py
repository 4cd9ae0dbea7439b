"""`skcl export`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import say
from skcl.runs.folder import find_one_run


def run(
    run: Annotated[Path, arg(metavar="RUN")],
    /,
    out: Annotated[Path, arg(metavar="DIR")],
    method: Annotated[str | None, arg(metavar="FILE.py:CLASS")] = None,
    onnx: FlagCreatePairsOff[bool] = False,
) -> None:
    """Write the weights whose score a run reports as safetensors, with its class names and preprocessing.

    Args:
        run: A run's folder, of either engine, or an export.
        out: A new folder. `skcl predict` and `skcl.load` open it, with no network and no images.
        method: Your own method's file, if it gives the run's scores.
        onnx: Also write model.onnx, once ONNX Runtime has run it to the same scores. --out may be the export itself.
    """
    folder, out = find_one_run(run.expanduser()), out.expanduser()

    from skcl.inference.export import export_run

    model = export_run(folder, out, method, note=say, onnx=onnx)
    if model.unfinished:
        say(model.unfinished)
    classes = len(model.class_names)
    say(f"Wrote {out}: {classes:,} classes, from images of {model.image_size} pixels, as of epoch {model.epoch}.")

"""`skcl predict`."""

import csv
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from skcl.data.spec import DataSpec, check_spec
from skcl.errors import RunFailed, UserError
from skcl.output.text import for_spreadsheet, printable
from skcl.plan.freed_memory import keeping_freed_memory
from skcl.runs.folder import find_one_run


def run(
    run: Annotated[Path, arg(metavar="RUN")],
    images: Annotated[tuple[Path, ...], arg(metavar="IMAGE_OR_FOLDER...")],
    /,
    top: Annotated[int, arg(metavar="K")] = 1,
    prior: Annotated[str | None, arg(metavar="balanced|training|FILE")] = None,
    error_rate: Annotated[float | None, arg(metavar="SHARE")] = None,
    method: Annotated[str | None, arg(metavar="FILE.py:CLASS")] = None,
    pixel_max: Annotated[int | None, arg(metavar="VALUE")] = None,
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None,
) -> None:
    """Classify images with the weights whose score a run reports. Prints CSV: path, prediction, confidence.

    A model from `skcl fit` adds the column unsure. An image that cannot be read is named, has no row, and makes the
    exit status 1.

    Args:
        run: A run's folder, of either engine, or an export.
        images: Image files, and folders to search at any depth.
        top: How many classes to give for each image. The second is in prediction_2 and confidence_2, and so on.
        prior: For a model from `skcl fit`, how common the classes are among these images: all alike (the default), as
            in its training images, or as in a table with the columns name and count.
        error_rate: For such a model, the share of the sure answers that may be wrong; 0.05 if not given.
        method: Your own method's file, if it gives the run's scores.
        pixel_max: The value that is white in 16-bit images, if it is not the training images'.
        device: The first GPU, if there is one.
    """
    folder = find_one_run(run)
    if top < 1:
        raise UserError(f"--top must be 1 or more; got {top}.")
    check_spec(DataSpec(pixel_max=pixel_max))

    from skcl.inference.model import load_model
    from skcl.plan.devices import choose_device

    model = load_model(folder, method).to(choose_device(device))
    model.decoding = replace(model.decoding, pixel_max=pixel_max or model.decoding.pixel_max)
    with keeping_freed_memory():
        predictions = model.predict(images, top, prior=prior, error_rate=error_rate, skip_unreadable=True)
    if rows := predictions.rows():
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(rows[0])
        writer.writerows(map(_cell, row.values()) for row in rows)
        sys.stdout.flush()
    for line in (*predictions.notes, *predictions.errors()):
        print(printable(line), file=sys.stderr)
    if failed := len(predictions) - len(rows):
        raise RunFailed(f"{failed:,} of {len(predictions):,} images have no row, since they cannot be read.")


def _cell(value: str | float | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return for_spreadsheet(value) if isinstance(value, str) else f"{value:.4f}"

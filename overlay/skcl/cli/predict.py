"""`skcl predict`."""

import csv
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from skcl.data.spec import DataSpec, check_spec
from skcl.data.tree import SUFFIXES, describe_strays, image_files
from skcl.errors import UserError, listing
from skcl.output.text import for_spreadsheet
from skcl.runs.folder import find_one_run


def run(
    run: Annotated[Path, arg(metavar="RUN")],
    images: Annotated[tuple[Path, ...], arg(metavar="IMAGE_OR_FOLDER...")],
    /,
    top: Annotated[int, arg(metavar="K")] = 1,
    method: Annotated[str | None, arg(metavar="FILE.py:CLASS")] = None,
    pixel_max: Annotated[int | None, arg(metavar="VALUE")] = None,
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None,
) -> None:
    """Classify images with the weights whose score a run reports. Prints CSV: path, prediction, confidence.

    Args:
        run: A run's folder, of either engine, or an export.
        images: Image files, and folders to search at any depth.
        top: How many classes to give for each image. The second is in prediction_2 and confidence_2, and so on.
        method: Your own method's file, if it gives the run's scores.
        pixel_max: The value that is white in 16-bit images, if it is not the training images'.
        device: The first GPU, if there is one.
    """
    folder = find_one_run(run)
    if top < 1:
        raise UserError(f"--top must be 1 or more; got {top}.")
    check_spec(DataSpec(pixel_max=pixel_max))
    if missing := [path for path in images if not path.exists()]:
        raise UserError(f"No such image or folder: {listing(missing)}.")
    strays: Counter[str] = Counter()
    paths = [file for path in images for file in (image_files(path, strays) if path.is_dir() else [path])]
    if not paths:
        raise UserError(f"No image to classify. Name files or folders that hold some ({', '.join(SUFFIXES)}).")
    if strays:
        print(describe_strays(strays), file=sys.stderr)

    from skcl.inference.model import load_model
    from skcl.inference.prediction import predict_files
    from skcl.plan.devices import choose_device

    model = load_model(folder, method)
    model.decoding = replace(model.decoding, pixel_max=pixel_max or model.decoding.pixel_max)
    if model.unfinished:
        print(model.unfinished, file=sys.stderr)
    # All of them first, so that a broken image never leaves a table that looks complete.
    rows = list(predict_files(model, paths, top, choose_device(device)))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    ranks = ["", *(f"_{rank}" for rank in range(2, len(rows[0]) + 1))]
    writer.writerow(["path", *(f"{column}{rank}" for rank in ranks for column in ("prediction", "confidence"))])
    for path, classes in zip(paths, rows, strict=True):
        cells = (cell for name, share in classes for cell in (for_spreadsheet(name), f"{share:.4f}"))
        writer.writerow([for_spreadsheet(str(path)), *cells])

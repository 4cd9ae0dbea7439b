"""`skcl predict`."""

import csv
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from skcl.analysis.output.text import for_spreadsheet
from skcl.data.tree import SUFFIXES, describe_strays, image_files
from skcl.errors import UserError, listing
from skcl.runs.folder import find_one_run


def run(
    run: Annotated[Path, arg(metavar="RUN")],
    images: Annotated[tuple[Path, ...], arg(metavar="IMAGE_OR_FOLDER...")],
    /,
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None,
) -> None:
    """Classify images with a run's latest weights. Prints CSV: path, prediction, confidence.

    Args:
        run: A run's folder, of either engine.
        images: Image files, and folders to search at any depth.
        device: The first GPU, if there is one.
    """
    folder = find_one_run(run)
    if missing := [path for path in images if not path.exists()]:
        raise UserError(f"No such image or folder: {listing(missing)}.")
    strays: Counter[str] = Counter()
    paths = [file for path in images for file in (image_files(path, strays) if path.is_dir() else [path])]
    if not paths:
        raise UserError(f"No image to classify. Name files or folders that hold some ({', '.join(SUFFIXES)}).")
    if strays:
        print(describe_strays(strays), file=sys.stderr)
    if (done := len(folder.metrics())) < (epochs := folder.config().epochs):
        print(f"The run is unfinished: these are its weights after epoch {done} of {epochs}.", file=sys.stderr)

    from skcl.training.devices import choose_device
    from skcl.training.prediction import predict_files

    # All of them first, so that a broken image never leaves a table that looks complete.
    rows = list(predict_files(folder, paths, choose_device(device)))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["path", "prediction", "confidence"])
    writer.writerows([for_spreadsheet(str(path)), for_spreadsheet(name), f"{share:.4f}"] for path, name, share in rows)

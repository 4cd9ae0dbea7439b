"""`skcl inspect`."""

from collections import Counter
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import console, print_table, say
from skcl.cli.data_options import DataOptions
from skcl.data.dataset import Dataset
from skcl.data.record import DataRecord
from skcl.output.folder import write_outputs
from skcl.output.plot import plot_files
from skcl.output.text import counted, duration, printable
from skcl.plan.request import Request
from skcl.report.class_counts import ClassCount, count_classes, count_figure
from skcl.scoring.shots import FEW_BELOW, MANY_ABOVE

if TYPE_CHECKING:
    from skcl.native.forecast import Forecast

JSON_FORMAT = 1
_BAR_WIDTH = 24


def run(
    folder: Annotated[str, arg(metavar="FOLDER")],
    /,
    options: Annotated[DataOptions, arg(name="")],
    backbone: Annotated[str | None, arg(metavar="NAME|FOLDER|RUN")] = None,
    recipe: Annotated[str | None, arg(metavar="RECIPE")] = None,
    variant: Annotated[str, arg(metavar="VARIANT")] = "la",
    epochs: Annotated[int | None, arg(metavar="N")] = None,
    batch_size: Annotated[int | None, arg(metavar="B")] = None,
    rows: Annotated[int, arg(metavar="N")] = 30,
    out: Annotated[Path | None, arg(metavar="DIR")] = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Show what `skcl train` would train on, and the time and memory to expect. Nothing is trained.

    Args:
        folder: A folder of images, or cifar100-lt or cifar10-lt.
        backbone: As for `skcl train`. Its weights are not downloaded.
        recipe: As for `skcl train`.
        variant: The variant whose cost is estimated.
        epochs: The recipe's usual number if not given.
        batch_size: The recipe's if not given.
        rows: The most classes to list, spread evenly from the largest to the smallest. 0 lists them all.
        out: Also write the plot of the counts to this folder, as PNG and PDF.
        json: Print one JSON object, with every class.
    """
    from skcl.native.forecast import forecast

    changes = {} if batch_size is None else {"batch_size": batch_size}
    dataset, cost = forecast(
        Request("native", variant, epochs, recipe, options.spec(folder), backbone, changes=changes)
    )
    classes = count_classes(dataset)
    if out:
        write_outputs(out.expanduser(), "inspect", plot_files(count_figure(dataset.name, classes)))
    if json:
        say(dumps(_as_json(dataset, classes, cost), indent=1))
        return
    _print_overview(dataset, classes)
    _print_classes(classes, rows)
    copies = [] if dataset.overlaps else ["No image is in two splits."]
    say()
    for note in (*_notes(dataset), *copies, *(f"Warning: {warning}" for warning in dataset.warnings)):
        say(printable(note))
    _print_cost(cost)
    if out:
        say(f"\nWrote the plot to {out}.")


def _notes(dataset: Dataset) -> list[str]:
    return list(filter(None, (DataRecord.of(dataset).benchmark_note, *dataset.notes)))


def _as_json(dataset: Dataset, classes: list[ClassCount], cost: "Forecast") -> dict[str, Any]:
    return {
        "format": JSON_FORMAT,
        "name": dataset.name,
        "source": dataset.spec.source,
        "fingerprint": dataset.fingerprint,
        "image_size": dataset.image_size,
        "in_memory": dataset.train.in_memory,
        "splits": {role: len(split) for role, split in dataset.splits.items()},
        "imbalance": dataset.imbalance,
        "classes": [asdict(row) for row in classes],
        "cut_images": len(dataset.uncut) - len(dataset.train),
        "passed_over": [asdict(group) for group in dataset.passed_over],
        "copies": [asdict(group) for group in dataset.copies],
        "notes": _notes(dataset),
        "warnings": dataset.warnings,
        "cost": asdict(cost),
    }


def _print_overview(dataset: Dataset, classes: list[ClassCount]) -> None:
    counts, groups = dataset.class_counts, Counter(row.group for row in classes)
    levels = (
        f" in {counted(len(set(dataset.superclasses)), 'superclass', 'superclasses')}" if dataset.superclasses else ""
    )
    say(printable(f"{dataset.name}: {len(classes):,} classes{levels}, at {dataset.image_size} pixels"))
    say("Images: " + ", ".join(f"{len(split):,} {role}" for role, split in dataset.splits.items()))
    say(f"Imbalance {dataset.imbalance:.4g}: from {counts.max():,} to {counts.min():,} training images a class")
    say(
        f"Classes: {groups['many']:,} Many (over {MANY_ABOVE} training images), {groups['medium']:,} Medium, "
        f"{groups['few']:,} Few (under {FEW_BELOW})\n"
    )


def _print_classes(classes: list[ClassCount], most: int) -> None:
    count = min(most, len(classes)) if most > 0 else len(classes)
    shown = [classes[rank] for rank in np.linspace(0, len(classes) - 1, count).round().astype(int)]
    block, largest = "█" if console().encoding.startswith("utf") else "#", classes[0].images["train"]

    def cells(row: ClassCount) -> list[str]:
        names = [printable(name) for name in (row.name, row.superclass) if name]
        bar = block * max(1, round(_BAR_WIDTH * row.images["train"] / largest))
        return [*names, bar, *(f"{images:,}" for images in row.images.values())]

    header = ["Class", "Superclass", ""] if classes[0].superclass else ["Class", ""]
    print_table([*header, *map(str.title, classes[0].images)], map(cells, shown), text_columns=len(header))
    if count < len(classes):
        say(f"These are {count} of the {len(classes):,} classes. --rows 0 lists them all.")


def _print_cost(cost: "Forecast") -> None:
    say()
    say(printable(f"{cost.variant} with the {cost.recipe} recipe, {cost.backbone} at {cost.input_size} pixels:"))
    if cost.features_seconds is not None:
        say(f"Time on this CPU: roughly {duration(cost.features_seconds)} for the features, once. Runs reuse them.")
    if cost.epoch_seconds is not None:
        whole = (
            f", and {duration(cost.epoch_seconds * cost.epochs)} for {counted(cost.epochs, 'epoch')}"
            if cost.epochs
            else ""
        )
        say(f"Time on this CPU: roughly {duration(cost.epoch_seconds)} an epoch{whole}, for each seed.")
    parts = {part: size for part, size in cost.memory_bytes.items() if size}
    total, listed = sum(parts.values()), ", ".join(f"{part} {_size(size)}" for part, size in parts.items())
    say(f"Memory: about {_size(total)} of {_size(cost.machine_bytes)} ({listed}), beside the libraries' own.")
    if total > cost.machine_bytes:
        say("Warning: that does not fit. Use a smaller --batch-size or --image-size.")


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(1, count / 1e6):.0f} MB"

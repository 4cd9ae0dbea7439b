"""`skcl compare`."""

from json import dumps
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.api.compare import compare
from skcl.cli.console import say
from skcl.cli.table_options import ColumnOption
from skcl.comparison.score_table import Unit


def run(
    a: Annotated[str, arg(metavar="A@EPOCHS")],
    b: Annotated[str, arg(metavar="B@EPOCHS")],
    paths: Annotated[tuple[Path, ...], arg(metavar="PATH...")] = (),
    /,
    metric: Annotated[str | None, arg(metavar="M")] = None,
    epoch: Annotated[str | None, arg(metavar="RULE")] = None,
    planned: FlagCreatePairsOff[bool] = False,
    recipe: Annotated[str | None, arg(metavar="R")] = None,
    dataset: Annotated[str | None, arg(metavar="D")] = None,
    engine: Annotated[str | None, arg(metavar="E")] = None,
    backbone: Annotated[str | None, arg(metavar="NAME")] = None,
    source: Annotated[str | None, arg(metavar="S")] = None,
    margin: Annotated[float | None, arg(metavar="POINTS")] = None,
    unpaired: FlagCreatePairsOff[bool] = False,
    column: ColumnOption = (),
    unit: Unit | None = None,
    paper: FlagCreatePairsOff[bool] = False,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Is A better than B, beyond noise? The difference paired by seed, with 95% intervals.

    Args:
        a: A variant's name and epochs, such as skcl_full05@300. Or a folder that `skcl evaluate` wrote.
        b: What it is compared with, such as concutmix@300.
        paths: Folders of runs, or CSV files with a row for each run or for each image.
        metric: balanced (the default), top1, top5, macro_f1, nll, ece, many, medium, few, half_a, half_b, last10, best,
            a_at_best_b, validation, or validation_ and a metric.
        epoch: validation, last, last10, best or half_b. The default is the epoch that validation chose; without one,
            last10 for 100 epochs or more, and otherwise last.
        planned: This comparison and its number of seeds were fixed before any result was seen, so the plain t test
            decides. Otherwise the verdict allows for adding seeds, and for picking the best of several variants.
        recipe: The recipe of both sides, or A's and B's as own/official.
        dataset: The data set of both sides, or A's and B's as X/Y.
        engine: The engine of both sides, or A's and B's as native/official.
        backbone: The backbone of both sides, without its owner, as in dinov2-small; or A's and B's as X/Y.
        source: runs, paper or a CSV file's name; or A's and B's as runs/paper.
        margin: The smallest gain that would matter. The verdict says whether one that large is ruled out.
        unpaired: Compare runs that share no seeds, by Welch's test.
        column: Read a CSV file's column THEIRS as OURS, such as last10=val/acc. Give it once for each.
        unit: What a score of 1 or less is in a CSV file.
        paper: Also read the paper's own table of results.
        json: Print one JSON object.
    """
    result = compare(
        a, b, planned, paths=paths, metric=metric, epoch=epoch, margin=margin, unpaired=unpaired, recipe=recipe,
        dataset=dataset, engine=engine, backbone=backbone, source=source, column=column, unit=unit, paper=paper,
    )  # fmt: skip
    say(dumps(result.to_dict(), indent=1) if json else str(result))

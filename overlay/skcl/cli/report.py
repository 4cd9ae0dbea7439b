"""`skcl report`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.api.report import write_report
from skcl.cli.console import say
from skcl.cli.table_options import ColumnOption
from skcl.comparison.score_table import Unit


def run(
    paths: Annotated[tuple[Path, ...], arg(metavar="PATH...")] = (),
    /,
    out: Annotated[Path, arg(metavar="DIR")] = Path("report"),
    paper: FlagCreatePairsOff[bool] = False,
    metric: Annotated[str | None, arg(metavar="M")] = None,
    epoch: Annotated[str | None, arg(metavar="RULE")] = None,
    planned: FlagCreatePairsOff[bool] = False,
    baseline: Annotated[str | None, arg(metavar="NAME")] = None,
    column: ColumnOption = (),
    unit: Unit | None = None,
) -> None:
    """Write a page that says which method helps, with its tables as Markdown, CSV and LaTeX, and its figures.

    Args:
        paths: Folders of runs, or CSV files with a row for each run or for each image.
        out: The folder to write. An earlier report there is replaced.
        paper: Also report the paper's own runs, apart from yours.
        metric: What variants are compared by: balanced (the default), or any other that `skcl compare` takes.
        epoch: validation, last, last10, best or half_b, in place of each run's default.
        planned: The number of seeds was fixed before any result was seen. Otherwise verdicts allow for adding seeds.
        baseline: The variant that the others meet, if not the recipe's own baseline.
        column: Read a CSV file's column THEIRS as OURS, such as last10=val/acc. Give it once for each.
        unit: What a score of 1 or less is in a CSV file.
    """
    page = write_report(
        paths, out, metric=metric, epoch=epoch, planned=planned, baseline=baseline, column=column, unit=unit,
        paper=paper, say=say,
    )  # fmt: skip
    say(f"Wrote {page}, with tables/ and figures/ beside it.")

"""`skcl report`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import say
from skcl.cli.table_options import ColumnOption, table_options
from skcl.comparison.score_table import Unit
from skcl.report import write_report


def run(
    paths: Annotated[tuple[Path, ...], arg(metavar="PATH...")] = (),
    /,
    out: Annotated[Path, arg(metavar="DIR")] = Path("report"),
    paper: FlagCreatePairsOff[bool] = False,
    metric: Annotated[str | None, arg(metavar="M")] = None,
    baseline: Annotated[str | None, arg(metavar="NAME")] = None,
    column: ColumnOption = (),
    unit: Unit | None = None,
) -> None:
    """Write one HTML page of findings, with its tables as Markdown, CSV and LaTeX and its figures as PDF and PNG.

    Args:
        paths: Folders of runs, or CSV files with one run a row.
        out: The folder to write. An earlier report there is replaced.
        paper: Also report the paper's own runs, apart from yours.
        metric: What variants are compared by: last10 (the default), best, balanced, half_a, half_b, a_at_best_b,
            many, medium or few.
        baseline: The variant that the others meet, if not the recipe's own baseline.
        column: Read a CSV file's column THEIRS as OURS, such as last10=val/acc. Give it once for each.
        unit: What a score of 1 or less is in a CSV file.
    """
    options = table_options(column, unit)
    page = write_report(
        paths, out.expanduser(), paper=paper, metric=metric, baseline=baseline, options=options, say=say
    )
    say(f"Wrote {page}, with tables/ and figures/ beside it.")

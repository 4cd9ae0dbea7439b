"""`skcl report`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.analysis.report import write_report
from skcl.cli.console import say


def run(
    paths: Annotated[tuple[Path, ...], arg(metavar="PATH...")] = (),
    /,
    out: Annotated[Path, arg(metavar="DIR")] = Path("report"),
    paper: FlagCreatePairsOff[bool] = False,
    metric: Annotated[str | None, arg(metavar="M")] = None,
    baseline: Annotated[str | None, arg(metavar="NAME")] = None,
) -> None:
    """Write one HTML page of findings, with its tables as Markdown, CSV and LaTeX and its figures as PDF and PNG.

    Args:
        paths: Folders of runs, or CSV files with one run a row.
        out: The folder to write. An earlier report there is replaced.
        paper: Also report the paper's own runs, apart from yours.
        metric: What variants are compared by: last10 (the default), best, balanced, half_a, half_b, a_at_best_b,
            many, medium or few.
        baseline: The variant that the others meet, if not the recipe's own baseline.
    """
    page = write_report(paths, out.expanduser(), paper=paper, metric=metric, baseline=baseline, say=say)
    say(f"Wrote {page}, with tables/ and figures/ beside it.")

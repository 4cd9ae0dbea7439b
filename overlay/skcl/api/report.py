"""`skcl.write_report`."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from skcl.api.compare import AnyPath, table_options
from skcl.api.messages import naming_arguments
from skcl.comparison.score_table import Unit
from skcl.comparison.sides import read_named
from skcl.paper import report as with_the_paper
from skcl.paper.results import paper_results
from skcl.report import write_results
from skcl.scoring.figures import figure_key


@naming_arguments
def write_report(
    results: AnyPath | Iterable[AnyPath] | Mapping[str, Any] = (),
    out: AnyPath = "report",
    *,
    metric: str | None = None,
    epoch: str | None = None,
    planned: bool = False,
    baseline: str | None = None,
    column: Mapping[str, str] | Iterable[str] = (),
    unit: Unit | None = None,
    paper: bool = False,
    say: Callable[[str], None] | None = None,
) -> Path:
    """Write a page that says which method helps, with its tables and figures as files, and return that page.

    Args:
        results: Runs, folders of runs and CSV files. Or a dict from each method's name to its `Scores`: one, a list,
            or a dict by seed.
        out: The folder to write. An earlier report there is replaced.
        metric: With `epoch`, `planned`, `column` and `unit`, as for `skcl.compare`.
        baseline: The variant that the others meet, if not the recipe's own baseline.
        paper: Also report the paper's own runs, apart from yours.
        say: Is given the answer, the caveats and the main tables as text. `print` will do.
    """
    folder, options = Path(out).expanduser(), table_options(column, unit)
    if isinstance(results, Mapping):
        key, found = figure_key(metric, epoch), read_named(results)
        if paper:
            found.add(paper_results())
        study = with_the_paper.supplement if paper else None
        return write_results(found, folder, metric=key, planned=planned, baseline=baseline, study=study, say=say)
    paths = [Path(path) for path in ([results] if isinstance(results, str | os.PathLike) else results)]
    return with_the_paper.write_report(
        paths, folder, paper=paper, metric=metric, epoch=epoch, planned=planned, baseline=baseline, options=options,
        say=say,
    )  # fmt: skip

"""From runs to a page of findings, with its tables and figures as files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from skcl.comparison.loading import load_results
from skcl.comparison.score_table import TableOptions
from skcl.output.folder import write_outputs
from skcl.output.table import as_text
from skcl.output.text import printable
from skcl.paper.results import paper_results
from skcl.report.document import compose
from skcl.report.page import PAGE, page_files
from skcl.scoring.figures import figure_key

TITLE = "Does it help, beyond seed noise?"
_HEADLINES_SAID = 6


def write_report(
    paths: Sequence[Path],
    out: Path,
    *,
    paper: bool = False,
    metric: str | None = None,
    epoch: str | None = None,
    planned: bool = False,
    baseline: str | None = None,
    expected: Sequence[Path] = (),
    options: TableOptions | None = None,
    say: Callable[[str], None] | None = None,
) -> Path:
    """Report on folders of runs and CSV files of results, and return the HTML page.

    `paper` adds the paper's own runs, in a part of their own. `planned` says that the number of seeds was fixed
    beforehand, so that the plain test decides. `expected` names run folders that are listed as
    missing if they are not found. `options` say how to read CSV files. `say` is given the findings line by line,
    and then the main table of each of the user's groups.
    """
    key = figure_key(metric, epoch)
    results = load_results(paths, paper_results() if paper else None, by_class=True, expected=expected, options=options)
    parts = compose(results, key, baseline, planned)
    write_outputs(out, "report", page_files(parts, TITLE), inputs=paths)
    if say:
        for part in parts:
            findings, notes = (f"- {text}" for text in part.findings), (f"Note: {text}" for text in part.notes)
            for line in (f"{part.title}: {part.scope}", *findings, *notes, ""):
                say(printable(line))
        for table in [table for part in parts for table in part.headlines][:_HEADLINES_SAID]:
            say(as_text(table) + "\n")
    return out / PAGE

"""From runs to a page of findings, with its tables and figures as files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from skcl.analysis.loading import load_results
from skcl.analysis.output.folder import write_outputs
from skcl.analysis.output.plot import plot_files
from skcl.analysis.output.table import Table, table_files
from skcl.analysis.output.text import printable
from skcl.analysis.report.document import compose
from skcl.analysis.report.page import as_html, as_markdown_page
from skcl.analysis.results import find_metric

PAGE = "report.html"


def write_report(
    paths: Sequence[Path],
    out: Path,
    *,
    paper: bool = False,
    metric: str | None = None,
    baseline: str | None = None,
    expected: Sequence[Path] = (),
    say: Callable[[str], None] | None = None,
) -> Path:
    """Report on folders of runs and CSV files of results, and return the HTML page.

    `paper` adds the paper's own runs, in a part of their own. `expected` names run folders that are listed as
    missing if they are not found. `say` is given the findings, line by line.
    """
    metric = metric and find_metric(metric)
    parts = compose(load_results(paths, paper, by_class=True, expected=expected), metric, baseline)
    files = {PAGE: as_html(parts).encode(), "report.md": as_markdown_page(parts).encode()}
    for block in (block for part in parts for section in part.sections for block in section.blocks):
        folder, made = ("tables", table_files(block)) if isinstance(block, Table) else ("figures", plot_files(block))
        files |= {f"{folder}/{name}": content for name, content in made.items()}
    write_outputs(out, "report", files, inputs=paths)
    if say:
        for part in parts:
            for line in (f"{part.title}: {part.scope}", *(f"- {finding}" for finding in part.findings), ""):
                say(printable(line))
    return out / PAGE

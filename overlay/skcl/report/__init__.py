"""From anybody's results to a page that answers one question, with its tables and figures as files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from skcl.comparison.results import Results
from skcl.comparison.run_folders import read_scores
from skcl.output.folder import write_outputs
from skcl.output.table import as_text
from skcl.output.text import printable
from skcl.report.composition import Study, compose
from skcl.report.document import Part
from skcl.report.page import PAGE, page_files
from skcl.scoring.figures import figure

TITLE = "Does it help, beyond seed noise?"
_TABLES_SAID = 6


def write_results(
    results: Results,
    out: Path,
    *,
    metric: str | None = None,
    planned: bool = False,
    baseline: str | None = None,
    study: Study | None = None,
    inputs: Sequence[Path] = (),
    say: Callable[[str], None] | None = None,
) -> Path:
    """Write the report into the folder `out`, and return its HTML page.

    `metric` is a figure's key. `study` adds its own sections, and `inputs` are files that must not be replaced.
    `say` is given the answer and the caveats line by line, and then the main tables of the user's results.
    """
    read_scores(results.arms)
    if metric and figure(metric).split == "validation":
        read_scores(results.arms, "validation")
    parts = compose(results, metric, baseline, planned, study)
    write_outputs(out, "report", page_files(parts, TITLE), inputs=inputs)
    if say:
        for line in (line for part in parts for line in _lines(part)):
            say(printable(line))
        for table in [table for part in parts for table in part.headlines][:_TABLES_SAID]:
            say(as_text(table) + "\n")
    return out / PAGE


def _lines(part: Part) -> Iterator[str]:
    yield from (f"{part.title}: {part.scope}", *part.findings, *(f"Note: {note}" for note in part.notes))
    for caveat in part.caveats:
        yield f"Note: {caveat.sentence}"
        if caveat.examples and caveat.code != "data":
            more = len(caveat.examples) - 1
            yield f"  {caveat.examples[0]}" + f" The page has {more:,} more." * bool(more)
    yield ""

"""The table that ends a training command."""

from collections.abc import Sequence
from statistics import fmean, stdev

from skcl.cli.console import print_table, say
from skcl.paper.results import paper_runs_like
from skcl.runs.folder import RunFolder
from skcl.scoring.summary import LAST_EPOCHS, summarise

COLUMNS = {
    "best": "best*",
    "last10": "last-10",
    "balanced": "balanced",
    "half_a": "half A",
    "half_b": "half B",
    "a_at_best_b": "A at B†",
    "many": "Many",
    "medium": "Medium",
    "few": "Few",
}
Figures = dict[str, float | None]


def print_results(runs: Sequence[RunFolder]) -> None:
    """`runs` are the seeds of one experiment."""
    summaries = {run.config().seed: summarise(run.metrics()) for run in runs}
    rows = [
        [f"seed {seed}", str(summary.epochs_done), str(summary.best_epoch), *_cells(summary.scores)]
        for seed, summary in summaries.items()
    ]
    lengths = {summary.epochs_done for summary in summaries.values()}
    if len(runs) > 1 and len(lengths) == 1:
        rows += _mean_rows("mean", min(lengths), [summary.scores for summary in summaries.values()])
    config = runs[0].config()
    paper = paper_runs_like(config)
    if paper:
        rows += _mean_rows("paper", config.epochs, paper)

    say(f"\n{config.name}@{config.epochs} on {config.data.name}, accuracy in percent")
    print_table(["", "epochs", "best at", *COLUMNS.values()], rows)
    if config.data.validation_images > 0:
        say("*† Top-1, and half A, at the epoch that is best on the validation images.")
        say("The other columns are means over the last ten epochs.")
    else:
        say("* Top-1 at the best epoch, which selects on the test set.")
        say("† Half A at the epoch that is best on half B. The other columns are means over the last ten epochs.")
    if 1 < config.rows <= LAST_EPOCHS:
        say("In so short a run those means include the first epochs, and understate the final model.")
    if config.used_half_b:
        say("These edges were chosen with half B, so judge this variant on half A only.")
    if paper:
        say(f"paper: the study's own {len(paper)} seeds, with its own descriptions and test halves.")
    if min(lengths) < config.rows:
        say(f"Paused before epoch {config.rows}, so these are not final. Run again without --stop-after to go on.")
    if len(lengths) > 1:
        say("No mean, because the seeds have trained for different numbers of epochs.")
    if config.data.benchmark_note:
        say(config.data.benchmark_note)
    say(f"Runs: {runs[0].path.parent}")


def _cells(figures: Figures) -> list[str]:
    return ["–" if (value := figures.get(key)) is None else f"{value:.2f}" for key in COLUMNS]


def _mean_rows(title: str, epochs: int, runs: Sequence[Figures]) -> list[list[str]]:
    columns = {key: [value for run in runs if (value := run.get(key)) is not None] for key in COLUMNS}
    means: Figures = {key: fmean(values) for key, values in columns.items() if values}
    deviations: Figures = {key: stdev(values) for key, values in columns.items() if len(values) > 1}
    return [[title, str(epochs), "", *_cells(means)], ["  ± SD", "", "", *_cells(deviations)]]

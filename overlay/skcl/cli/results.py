"""The table that ends a training command."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from statistics import fmean, stdev

from skcl.cli.console import console, print_table, say
from skcl.paper.results import paper_runs_like
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.scoring.figures import DEFAULT_FIGURE, EPOCH_RULES
from skcl.scoring.summary import Summary, summarise

_HEADINGS = {
    "balanced": "balanced",
    "top1": "top-1",
    "many": "Many",
    "medium": "Medium",
    "few": "Few",
    "half_a": "half A",
    "half_b": "half B",
}
# These have epoch rules of their own, which say nothing of a run with one epoch.
_OVER_EPOCHS = {"last10": "last-10", "best": "best*", "a_at_best_b": "A at B†"}
_FULL_WIDTH = 100
Figures = Mapping[str, float | None]


def print_results(runs: Sequence[RunFolder]) -> None:
    """`runs` are the seeds of one experiment."""
    config = runs[0].config()
    summaries = {run.config().seed: summarise(run.metrics(), config.keeps, config.extra_epochs) for run in runs}
    figures = [summary.scores for summary in summaries.values()]
    headings = _HEADINGS | (_OVER_EPOCHS if config.rows > 1 else {})
    keys = [key for key in headings if any(one[key] is not None for one in figures)]
    if all(abs((one["top1"] or 0) - (one["balanced"] or 0)) < 0.005 for one in figures):
        keys.remove("top1")
    rows = [
        [f"seed {seed}", str(summary.epochs_done), str(summary.best_epoch), *_cells(summary.scores, keys)]
        for seed, summary in summaries.items()
    ]
    lengths = {summary.epochs_done for summary in summaries.values()}
    if len(runs) > 1 and len(lengths) == 1:
        rows += _mean_rows("mean", min(lengths), figures, keys)
    if paper := paper_runs_like(config):
        rows += _mean_rows("paper", config.epochs, paper, keys)

    rules = " or ".join(dict.fromkeys(EPOCH_RULES[summary.epoch_rule] for summary in summaries.values()))
    say(
        f"\n{config.name}@{config.epochs} on {config.data.name}, accuracy in percent" + f", {rules}" * (config.rows > 1)
    )
    header = ["", "epochs", "best at", *(headings[key] for key in keys)]
    # A narrow terminal would fold the figures, so there the last columns make a table of their own.
    cut = len(header) - len(_OVER_EPOCHS.keys() & keys) * (console().width < _FULL_WIDTH)
    print_table(header[:cut], [row[:cut] for row in rows])
    if cut < len(header):
        print_table(["", *header[cut:]], [[row[0], *row[cut:]] for row in rows])
    for line in (*_interval(runs), *_epoch_notes(config, list(summaries.values()))):
        say(line)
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


def _interval(runs: Sequence[RunFolder]) -> list[str]:
    """Nothing until every run is finished, or from the pack for a GPU, which has no room for SciPy."""
    if not find_spec("scipy"):
        return []
    from skcl.comparison.intervals import arm_figure
    from skcl.comparison.run_folders import read_run_folders, read_scores

    arms = [arm for arm in read_run_folders(runs).arms if len(arm.runs) == len(runs)]
    read_scores(arms)
    if not (arms and arms[0].scores() and (found := arm_figure(arms[0], DEFAULT_FIGURE)) and found.ci95):
        return []
    over = "seeds and test images" if len(runs) > 1 else "test images"
    return [
        f"Balanced accuracy {found.value:.2f}, 95% interval {found.ci95[0]:.2f} to {found.ci95[1]:.2f} over {over}."
    ]


def _epoch_notes(config: RunConfig, summaries: Sequence[Summary]) -> list[str]:
    if config.rows == 1:
        return []
    notes = ["last-10 is the mean top-1 of the last ten epochs."]
    if summaries[0].selected_on == "validation":
        return [*notes, "*† Top-1, and half A, at the epoch that is best on the validation images."]
    return [
        *notes,
        "* Top-1 at the best epoch, which selects on the test set.",
        "† Half A at the epoch that is best on half B.",
    ]


def _cells(figures: Figures, keys: Sequence[str]) -> list[str]:
    return ["–" if (value := figures.get(key)) is None else f"{value:.2f}" for key in keys]


def _mean_rows(title: str, epochs: int, runs: Sequence[Figures], keys: Sequence[str]) -> list[list[str]]:
    columns = {key: [value for run in runs if (value := run.get(key)) is not None] for key in keys}
    means = {key: fmean(values) for key, values in columns.items() if values}
    # Seeds that agree, as those of a closed-form method do, show nothing of a figure's noise.
    deviations = {key: sd for key, values in columns.items() if len(values) > 1 and round(sd := stdev(values), 9)}
    rows = [[title, str(epochs), "", *_cells(means, keys)], ["  ± SD", "", "", *_cells(deviations, keys)]]
    return rows if deviations else rows[:1]

"""`skcl compare`."""

from json import dumps
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, arg

from skcl.analysis.comparison import Comparison, budget_differences, caveats, changed_settings, compare, verdict
from skcl.analysis.loading import load_results
from skcl.analysis.lookup import OPTIONS, find_pair
from skcl.analysis.output.text import counted, printable
from skcl.analysis.results import METRICS, PAPER, RUN_FOLDERS, Arm, context_titles, find_metric
from skcl.analysis.stats import seeds_needed
from skcl.cli.console import print_table, say
from skcl.errors import listing

JSON_FORMAT = 1


def run(
    a: Annotated[str, arg(metavar="A@EPOCHS")],
    b: Annotated[str, arg(metavar="B@EPOCHS")],
    paths: Annotated[tuple[Path, ...], arg(metavar="PATH...")] = (),
    /,
    metric: Annotated[str | None, arg(metavar="M")] = None,
    recipe: Annotated[str | None, arg(metavar="R")] = None,
    dataset: Annotated[str | None, arg(metavar="D")] = None,
    engine: Annotated[str | None, arg(metavar="E")] = None,
    source: Annotated[str | None, arg(metavar="S")] = None,
    paper: FlagCreatePairsOff[bool] = False,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Is A better than B, beyond seed noise? The difference paired by seed, with a 95% t interval.

    Args:
        a: A variant's name and epochs, such as skcl_full05@300.
        b: What it is compared with, such as concutmix@300.
        paths: Folders of runs, or CSV files with one run a row.
        metric: last10 (the default), best, balanced, half_a, half_b, a_at_best_b, many, medium or few.
        recipe: The recipe of both sides, or A's and B's as own/official.
        dataset: The data set of both sides, or A's and B's as X/Y.
        engine: The engine of both sides, or A's and B's as native/official.
        source: runs, paper or a CSV file's name; or A's and B's as runs/paper.
        paper: Also read the paper's own table of results.
        json: Print one JSON object.
    """
    metric = metric and find_metric(metric)
    results = load_results(paths, paper)
    options = {"source": source, "dataset": dataset, "recipe": recipe, "engine": engine}
    comparison = compare(*find_pair(results, a, b, options), metric)
    notes = caveats(comparison, results.strays)
    if json:
        say(dumps(_as_json(comparison, notes), indent=1))
    else:
        _print(comparison, notes)


def _as_json(comparison: Comparison, notes: list[str]) -> dict[str, Any]:
    a, b, result = comparison.a, comparison.b, comparison.estimate

    def side(arm: Arm, mean: float) -> dict[str, Any]:
        place = {option: getattr(arm.context, option) or None for option in OPTIONS}
        return {"name": arm.label, "epochs": arm.epochs, **place, "mean": mean}

    return {
        "format": JSON_FORMAT,
        "a": side(a, comparison.means[0]),
        "b": side(b, comparison.means[1]),
        "metric": comparison.metric,
        "n": result.n,
        "difference": result.mean,
        "ci95": result.ci95,
        "sd": result.sd,
        "p": result.p,
        "seeds_needed": seeds_needed(result.mean, result.sd),
        "equal_budget": not budget_differences(a, b),
        "seeds": [{"seed": seed, "a": x, "b": y, "difference": x - y} for seed, (x, y) in comparison.pairs.items()],
        "changed_settings": changed_settings(a, b),
        "verdict": verdict(comparison),
        "caveats": notes,
    }


def _print(comparison: Comparison, notes: list[str]) -> None:
    a, b, result = comparison.a, comparison.b, comparison.estimate
    for side, arm in (("A", a), ("B", b)):
        source = {RUN_FOLDERS: "", PAPER: ", from the paper"}.get(arm.context.source, f", from {arm.context.source}")
        say(printable(f"{side}: {arm} on {context_titles([arm.context])[arm.context]}{source}"))
    if changed := changed_settings(a, b):
        say(printable("Settings, A / B: " + listing(f"{key} {x} / {y}" for key, (x, y) in changed.items()) + "."))
    say(f"\nAccuracy in percent, {METRICS[comparison.metric]}")
    rows = {f"seed {seed}": pair for seed, pair in comparison.pairs.items()}
    if result.n > 1:
        rows["mean"] = comparison.means
    print_table(
        ["", "A", "B", "A - B"], [[title, f"{x:.2f}", f"{y:.2f}", f"{x - y:+z.2f}"] for title, (x, y) in rows.items()]
    )
    bounds = f"95% interval {result.ci95[0]:+z.2f} to {result.ci95[1]:+z.2f}" if result.ci95 else "no interval"
    say(f"\nDifference {result.mean:+z.2f}, {bounds}, from {counted(result.n, 'paired seed')}.")
    say(printable(verdict(comparison)))
    if needed := seeds_needed(result.mean, result.sd):
        say(
            f"{needed:,} paired seeds would resolve an effect of this size at 80% power, "
            f"if the differences' SD stays {result.sd:.2f}."
        )
    if notes:
        say()
    for note in notes:
        say(printable(f"Note: {note}"))

"""`skcl compare`."""

import math
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import print_table, say
from skcl.cli.table_options import ColumnOption, table_options
from skcl.comparison.budget import changed_settings, equal_budget
from skcl.comparison.caveats import caveats
from skcl.comparison.difference import Comparison, compare
from skcl.comparison.loading import load_results
from skcl.comparison.lookup import OPTIONS, find_pair
from skcl.comparison.results import METRICS, PAPER, RUN_FOLDERS, Arm, context_titles, find_metric
from skcl.comparison.run_folders import read_predictions
from skcl.comparison.score_table import Unit
from skcl.comparison.verdict import rules_out, verdict
from skcl.errors import UserError, listing
from skcl.output.text import counted, printable
from skcl.scoring.seeds import Estimate, seeds_needed

JSON_FORMAT = 1
_CLASSES_PRINTED = 4


def run(
    a: Annotated[str, arg(metavar="A@EPOCHS")],
    b: Annotated[str, arg(metavar="B@EPOCHS")],
    paths: Annotated[tuple[Path, ...], arg(metavar="PATH...")] = (),
    /,
    metric: Annotated[str | None, arg(metavar="M")] = None,
    recipe: Annotated[str | None, arg(metavar="R")] = None,
    dataset: Annotated[str | None, arg(metavar="D")] = None,
    engine: Annotated[str | None, arg(metavar="E")] = None,
    backbone: Annotated[str | None, arg(metavar="NAME")] = None,
    source: Annotated[str | None, arg(metavar="S")] = None,
    margin: Annotated[float | None, arg(metavar="POINTS")] = None,
    unpaired: FlagCreatePairsOff[bool] = False,
    column: ColumnOption = (),
    unit: Unit | None = None,
    paper: FlagCreatePairsOff[bool] = False,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Is A better than B, beyond noise? The difference paired by seed, with 95% intervals.

    Args:
        a: A variant's name and epochs, such as skcl_full05@300.
        b: What it is compared with, such as concutmix@300.
        paths: Folders of runs, or CSV files with one run a row.
        metric: last10 (the default), best, balanced, half_a, half_b, a_at_best_b, many, medium or few.
        recipe: The recipe of both sides, or A's and B's as own/official.
        dataset: The data set of both sides, or A's and B's as X/Y.
        engine: The engine of both sides, or A's and B's as native/official.
        backbone: The backbone of both sides, without its owner, as in dinov2-small; or A's and B's as X/Y.
        source: runs, paper or a CSV file's name; or A's and B's as runs/paper.
        margin: The smallest gain that would matter. The verdict says whether one that large is ruled out.
        unpaired: Compare runs that share no seeds, by Welch's test.
        column: Read a CSV file's column THEIRS as OURS, such as last10=val/acc. Give it once for each.
        unit: What a score of 1 or less is in a CSV file.
        paper: Also read the paper's own table of results.
        json: Print one JSON object.
    """
    if margin is not None and not (math.isfinite(margin) and 0 < margin <= 100):
        raise UserError(f"--margin is in points of accuracy, above 0 and up to 100, such as 0.3; got {margin:g}.")
    metric = metric and find_metric(metric)
    results = load_results(paths, paper, options=table_options(column, unit, needs_seed=not unpaired))
    place = {"source": source, "dataset": dataset, "recipe": recipe, "engine": engine, "backbone": backbone}
    sides = find_pair(results, a, b, place)
    for arm in () if unpaired else sides:
        read_predictions(arm)
    comparison = compare(*sides, metric, by_seed=not unpaired)
    notes = caveats(comparison, results)
    if json:
        say(dumps(_as_json(comparison, margin, notes), indent=1))
    else:
        _print(comparison, margin, notes)


def _as_json(comparison: Comparison, margin: float | None, notes: list[str]) -> dict[str, Any]:
    a, b, result = comparison.a, comparison.b, comparison.estimate

    def side(arm: Arm, index: int) -> dict[str, Any]:
        place = {option: getattr(arm.context, option) or None for option in OPTIONS}
        scores = {"mean": comparison.means[index], "scores": list(comparison.scores[index].values())}
        return {"name": arm.label, "epochs": arm.epochs or None, **place, **scores}

    with_images = against_margin = None
    if last := comparison.last_epoch:
        both = last.over_seeds_and_images
        with_images = {
            "score": last.score,
            "images": last.images,
            "difference": both.mean,
            "ci95": both.ci95,
            "p": both.p,
        }
    if margin:
        no_gain, no_loss = rules_out(comparison, margin)
        against_margin = {"points": margin, "gain_ruled_out": no_gain, "loss_ruled_out": no_loss}
    return {
        "format": JSON_FORMAT,
        "a": side(a, 0),
        "b": side(b, 1),
        "metric": comparison.metric,
        "paired": comparison.is_paired,
        "n": len(comparison.pairs),
        "difference": result.mean,
        "ci95": result.ci95,
        "sd": result.sd,
        "p": result.p,
        "seeds_needed": seeds_needed(result.mean, result.sd),
        "seeds_and_images": with_images,
        "margin": against_margin,
        "equal_budget": equal_budget(a, b),
        "seeds": [{"seed": seed, "a": x, "b": y, "difference": x - y} for seed, (x, y) in comparison.pairs.items()],
        "changed_settings": changed_settings(a, b),
        "verdict": verdict(comparison, margin),
        "caveats": notes,
        "classes": [
            {
                "class": a.config.data.class_names[found.label],
                "images": found.images,
                "a": found.a,
                "b": found.b,
                "difference": found.gain,
                "holm_p": found.adjusted_p,
            }
            for found in comparison.by_class
            if a.config
        ],
    }


def _print(comparison: Comparison, margin: float | None, notes: list[str]) -> None:
    a, b, result = comparison.a, comparison.b, comparison.estimate
    for side, arm in (("A", a), ("B", b)):
        source = {RUN_FOLDERS: "", PAPER: ", from the paper"}.get(arm.context.source, f", from {arm.context.source}")
        say(printable(f"{side}: {arm} on {context_titles([arm.context])[arm.context]}{source}"))
    if changed := changed_settings(a, b):
        values = {key: " / ".join("–" if x is None else str(x) for x in pair) for key, pair in changed.items()}
        say(printable("Settings, A / B: " + listing(f"{key} {text}" for key, text in values.items()) + "."))
    say(f"\nAccuracy in percent, {METRICS[comparison.metric]}")
    rows = {f"seed {seed}": pair for seed, pair in comparison.pairs.items()}
    if len(rows) != 1:
        rows["mean"] = comparison.means
    print_table(
        ["", "A", "B", "A - B"], [[title, f"{x:.2f}", f"{y:.2f}", f"{x - y:+z.2f}"] for title, (x, y) in rows.items()]
    )
    if comparison.is_paired:
        runs = counted(result.n, "paired seed")
    else:
        runs = f"{counted(len(comparison.scores[0]), 'run')} of A and {len(comparison.scores[1]):,} of B, unpaired"
    say(f"\nOver seeds: difference {_with_interval(result)}, from {runs}.")
    if (last := comparison.last_epoch) and (both := comparison.with_images):
        say(f"Over seeds and {last.images:,} test images, after the last epoch: {_with_interval(both)}.")
    say(printable(verdict(comparison, margin)))
    if needed := seeds_needed(result.mean, result.sd):
        say(
            f"{needed:,} paired seeds would resolve an effect of this size at 80% power on these test images, "
            f"if the differences' SD stays {result.sd:.2f}."
        )
    _print_classes(comparison)
    if notes:
        say()
    for note in notes:
        say(printable(f"Note: {note}"))


def _with_interval(result: Estimate) -> str:
    bounds = f"95% interval {result.ci95[0]:+z.2f} to {result.ci95[1]:+z.2f}" if result.ci95 else "no interval"
    return f"{result.mean:+z.2f}, {bounds}"


def _print_classes(comparison: Comparison) -> None:
    classes, config = comparison.by_class, comparison.a.config
    gained, lost = ([found for found in classes if sign * round(found.gain, 9) > 0] for sign in (1, -1))
    if not (config and (gained or lost)):
        return
    say(f"\nOf {len(classes):,} classes, {len(gained):,} gained and {len(lost):,} lost, after the last epoch:")
    rows = [
        [
            printable(config.data.class_names[found.label]),
            f"{config.data.class_counts[found.label]:,}",
            f"{found.images:,}",
            *(f"{found.a:.1f}", f"{found.b:.1f}", f"{found.gain:+z.1f}"),
        ]
        for found in gained[:_CLASSES_PRINTED] + lost[-_CLASSES_PRINTED:]
    ]
    print_table(["Class", "Training images", "Test images", "A", "B", "A - B"], rows)
    if resolved := [f"{config.data.class_names[x.label]} {x.gain:+.1f}" for x in classes if x.resolved]:
        say(printable(f"Beyond noise, with Holm's correction over the classes: {listing(resolved)}."))
    elif comparison.estimate.n == 1:
        say("One seed cannot tell any of these from noise.")
    else:
        say("None is beyond noise, with Holm's correction: among many classes, some move far by chance.")

"""From what a Python caller gives for each side, such as runs, scores or numbers, to two arms."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from skcl.comparison.difference import usual_metric
from skcl.comparison.loading import load_results
from skcl.comparison.results import GIVEN, Arm, Context, Results, RunResult, scored_run
from skcl.comparison.score_table import TableOptions
from skcl.comparison.selection import chosen_on_validation
from skcl.comparison.stored_evaluations import with_scores
from skcl.errors import UserError
from skcl.scoring.figures import ANY_SCORE, figure
from skcl.scoring.inputs import as_array
from skcl.scoring.scores import Scores


def read_sides(a: Any, b: Any, metric: str | None, options: TableOptions) -> tuple[Arm, Arm, Results]:
    """The two arms, and the results among which they were found.

    Scores and numbers in a list have no seeds. They take those of the other side, in its order.
    """
    given, results = with_scores({"a": a, "b": b}), Results()
    items = {name: _items(side, name) for name, side in given.items()}
    paths = {name: [Path(item) for item in found] for name, found in items.items() if _is_path(found[0])}
    arms = {name: _from_paths(paths, name, options, results) for name in paths}
    seeds = {
        name: _seeds(side, name) for name, side in given.items() if isinstance(side, Mapping) and name not in paths
    }
    seeds |= {name: list(arm.runs) if len(paths[name]) > 1 else sorted(arm.runs) for name, arm in arms.items()}
    lengths = {name: len(seeds.get(name, items[name])) for name in given}
    if options.needs_seed and len(seeds) < 2 and lengths["a"] != lengths["b"] and all(lengths.values()):
        raise UserError(
            f"a has {lengths['a']} runs and b has {lengths['b']}, so they do not pair by position. "
            "Give as many of each, or dicts by seed, or add --unpaired."
        )
    lent = next((found for found in seeds.values() if len(found) == lengths["a"] == lengths["b"]), None)
    # Scores first, since numbers are taken for the figure that the other side has.
    for name in sorted(given.keys() - paths.keys(), key=lambda name: not isinstance(items[name][0], Scores)):
        key = metric or (usual_metric(list(arms.values())) if arms else ANY_SCORE)
        own = seeds.get(name) or lent or range(lengths[name])
        arms[name] = Arm(Context(GIVEN, "", ""), name.upper(), name.upper(), name.upper(), 0)
        for seed, item in zip(own, _in_unit(items[name], key, name, options), strict=True):
            where = f"{name}[{seed}]"
            run = scored_run(where, seed, item) if isinstance(item, Scores) else RunResult(where, seed, {key: item})
            arms[name].runs[seed] = run
    return arms["a"], arms["b"], results


def read_named(named: Mapping[str, Any]) -> Results:
    """An arm for each name, of its `Scores`. Those in a list take the seeds from 0."""
    arms = []
    if not named:
        raise UserError("results is empty. Give each method's name with its skcl.Scores.")
    for name, side in ((str(name), side) for name, side in named.items()):
        if not isinstance((items := _items(side, name))[0], Scores):
            raise UserError(f"{name} must hold skcl.Scores. Give runs as a list, and not in a dict.")
        seeds = _seeds(side, name) if isinstance(side, Mapping) else range(len(items))
        runs = {seed: scored_run(f"{name}[{seed}]", seed, item) for seed, item in zip(seeds, items, strict=True)}
        arms.append(Arm(Context(GIVEN, "", ""), name, name, name, 0, runs=runs))
    return Results(arms)


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_number(item: Any) -> bool:
    return isinstance(item, Real) and not isinstance(item, bool)


def _items(side: Any, name: str) -> list[Any]:
    if hasattr(side, "shape"):
        if (values := as_array(side, name)).ndim > 1:
            raise UserError(f"{name} has the shape {list(values.shape)}. For logits, give skcl.Scores(logits, labels).")
        side = values.tolist()
    if isinstance(side, Mapping):
        side = side.values()
    found = [side] if _is_path(side) or not isinstance(side, Iterable) else list(side)
    found = [item.item() if getattr(item, "shape", None) == () else item for item in found]
    if not found:
        raise UserError(f"{name} is empty. Give one or more runs, Scores or numbers.")
    if not any(all(map(test, found)) for test in (_is_path, _is_number, lambda item: isinstance(item, Scores))):
        kinds = " and ".join(sorted({type(item).__name__ for item in found}))
        raise UserError(f"{name} must hold runs, or skcl.Scores, or numbers, all of one kind; got {kinds}.")
    if _is_number(found[0]) and not all(map(math.isfinite, found)):
        raise UserError(f"{name} holds NaN or infinity. Give a number for every run.")
    return found


def _seeds(side: Mapping[Any, Any], name: str) -> list[int]:
    if not all(hasattr(seed, "__index__") for seed in side):
        raise UserError(f"The keys of {name} must be seeds, which are whole numbers.")
    return [int(seed) for seed in side]


def _from_paths(paths: Mapping[str, list[Path]], name: str, options: TableOptions, results: Results) -> Arm:
    if absent := [path for path in paths[name] if not path.expanduser().exists()]:
        raise UserError(
            f"There is no {absent[0]}. If it is a variant's name, also give the paths of the runs or CSV files, "
            "or add --paper for the paper's own table."
        )
    beside = [path.expanduser() for other, found in paths.items() if other != name for path in found]
    has_table = any(path.expanduser().is_file() for path in paths[name])
    found = load_results(
        paths[name], options=options if has_table else replace(options, columns={}, unit=None), beside=beside
    )
    results.add(found)
    if not found.arms:
        raise UserError(
            f"No run of {name} can be read. " + " ".join(str(x) for strays in found.strays.values() for x in strays[:3])
        )
    finished = [arm for arm in found.arms if arm.runs] or found.arms[:1]
    return finished[0] if len(finished) == 1 else chosen_on_validation(finished)


def _in_unit(items: list[Any], key: str, name: str, options: TableOptions) -> list[Any]:
    if isinstance(items[0], Scores):
        return items
    metric = figure(key).definition
    if metric.is_accuracy and options.unit is None and 0 < max(items) <= 1:
        raise UserError(f"The accuracies in {name} seem to be fractions. Add --unit fraction, or --unit percent.")
    return [float(item) * (100 if metric.unit == "percent" and options.unit == "fraction" else 1) for item in items]

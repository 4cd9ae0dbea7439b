"""`skcl.compare`."""

import math
import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, get_args

from skcl.api.messages import naming_arguments
from skcl.comparison import difference
from skcl.comparison.caveats import caveats
from skcl.comparison.loading import load_results
from skcl.comparison.lookup import find_pair
from skcl.comparison.presentation import ComparisonResult
from skcl.comparison.results import GIVEN
from skcl.comparison.run_folders import arms_beside, read_scores
from skcl.comparison.score_columns import parse_columns
from skcl.comparison.score_table import TableOptions, Unit
from skcl.comparison.sides import read_sides
from skcl.comparison.verdict import judge
from skcl.errors import UserError, unknown
from skcl.paper.results import paper_results
from skcl.scoring.figures import figure, figure_key

AnyPath = str | os.PathLike[str]


@naming_arguments
def compare(
    a: Any,
    b: Any,
    planned: bool = False,
    *,
    paths: AnyPath | Iterable[AnyPath] = (),
    metric: str | None = None,
    epoch: str | None = None,
    margin: float | None = None,
    unpaired: bool = False,
    recipe: str | None = None,
    dataset: str | None = None,
    engine: str | None = None,
    backbone: str | None = None,
    source: str | None = None,
    column: Mapping[str, str] | Iterable[str] = (),
    unit: Unit | None = None,
    paper: bool = False,
) -> ComparisonResult:
    """Is `a` better than `b`, at equal budget and beyond noise?

    Args:
        a: Runs, evaluations, the folders of either, `Scores`, or numbers: one, a list, or a dict by seed. With `paths`
            or `paper`, a name such as `la@30`. Runs of several variants stand for the one that validation chooses.
        b: What it is compared with. The sides are paired by seed where both have seeds, and otherwise by position.
        planned: This comparison and its number of seeds were fixed before any result was seen, so the plain t test
            decides. Otherwise the verdict allows for adding seeds, and for picking the best of several variants.
        paths: Folders of runs and CSV files, in which to find sides that are names.
        metric: Balanced accuracy, unless another is named. For numbers, it says what they are.
        epoch: A rule for the epoch: validation, last, last10, best or half_b.
        margin: The smallest gain that would matter. The verdict says whether one that large is ruled out.
        unpaired: Compare runs that share no seeds, by Welch's test.
        recipe: With `dataset`, `engine`, `backbone` and `source`, it says which runs a name means: `X` for both
            sides, or `X/Y` for each.
        column: A CSV file's headings, by skcl's name for each.
        unit: What an accuracy of 1 or less is: a fraction, or percent.
        paper: Also read the paper's own table of results.
    """
    if planned not in (True, False):
        raise UserError(f"planned must be True or False; got {planned!r}. Give folders of runs as paths=....")
    if margin is not None and not (isinstance(margin, Real) and math.isfinite(margin) and 0 < margin <= 100):
        raise UserError(f"--margin is in the metric's unit, above 0 and up to 100, such as 0.3; got {margin}.")
    key, options = figure_key(metric, epoch), table_options(column, unit, needs_seed=not unpaired)
    place = {"source": source, "dataset": dataset, "recipe": recipe, "engine": engine, "backbone": backbone}
    folders = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if folders or paper:
        if not (isinstance(a, str) and isinstance(b, str)):
            raise UserError(
                "With paths or --paper, a and b are names, such as 'la@30'. Leave those out, or give names."
            )
        results = load_results(folders, paper_results() if paper else None, options=options)
        first, second = find_pair(results, a, b, place)
    else:
        first, second, results = read_sides(a, b, key, options)
        if given := [option for option, value in place.items() if value]:
            raise UserError(f"--{given[0]} says which runs a name means, and the sides are no names. Leave it out.")

    read_scores([first, second])
    if key and figure(key).split == "validation":
        read_scores([first, second], "validation")
    comparison = difference.compare(first, second, key, by_seed=not unpaired)
    if comparison.other_images and GIVEN in (first.context.source, second.context.source):
        raise UserError(
            f"The scores of a and b are not of the same images: {comparison.other_images}. Score every model on the "
            "same images, and either in the same order or with Scores(..., names=...)."
        )
    leader = first if comparison.gain >= 0 else second
    verdict = judge(comparison, [*arms_beside(leader), *results.arms], planned, margin and float(margin))
    return ComparisonResult(verdict, caveats(comparison, results, verdict.selection))


def table_options(
    column: Mapping[str, str] | Iterable[str], unit: Unit | None, needs_seed: bool = True
) -> TableOptions:
    if unit not in (None, *get_args(Unit)):
        raise unknown("unit", str(unit), get_args(Unit))
    assignments = [f"{ours}={theirs}" for ours, theirs in column.items()] if isinstance(column, Mapping) else column
    return TableOptions(parse_columns([assignments] if isinstance(assignments, str) else assignments), unit, needs_seed)

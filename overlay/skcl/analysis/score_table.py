"""Reading a CSV file of results, one run a row."""

import contextlib
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from skcl.analysis.results import METRICS, Arm, Context, Problem, Run
from skcl.data.loading import BENCHMARKS
from skcl.errors import UserError
from skcl.recipes import ENGINES, RECIPES, VARIANTS
from skcl.tables import column_key, read_rows, whole_number

_NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
_KNOWN_NAMES = {
    "variant": {column_key(row.name): row.name for row in VARIANTS},
    "dataset": {column_key(name): name for name in BENCHMARKS},
    "recipe": {name: name for name in RECIPES},
    "engine": {name: name for name in ENGINES},
}
_FILTERED_EDGES = {row.name for row in VARIANTS if row.changes.get("edges", "all") != "all"}


def read_score_table(path: Path, source: str) -> list[Arm]:
    """The columns `variant`, `epochs`, `seed` and one or more metrics are needed."""
    arms: dict[tuple[Context, str, int], Arm] = {}
    seen: dict[str, str] = {}
    optional = ("run", "recipe", "dataset", "engine", *METRICS)
    for line, cells in read_rows(path, ("variant", "epochs", "seed"), optional):
        where = f"{path}, line {line}"
        if not cells["variant"]:
            raise UserError(f"{where}: the variant is empty. Fill it in on every row.")
        name, dataset, recipe, engine = (
            _spelling(cells[column], known, seen) for column, known in _KNOWN_NAMES.items()
        )
        context = Context(source, dataset, recipe, engine)
        epochs, seed = (whole_number(cells[column], column, where) for column in ("epochs", "seed"))
        arm = arms.setdefault((context, name, epochs), Arm(context, name, name, name, epochs))
        filled = [metric for metric in METRICS if cells[metric].lower() not in _NO_VALUE]
        scores = {metric: _percentage(cells[metric], metric, where) for metric in filled}
        _add(arm, Run(where, seed, scores, cells["run"]))
        # The paper's own edge variants have no halves, and are compared as it compares them.
        arm.used_half_b |= name in _FILTERED_EDGES and "half_a" in scores

    figures = [value for arm in arms.values() for run in arm.runs.values() for value in run.scores.values()]
    if not figures:
        raise UserError(f"{path} holds no accuracy. It needs rows with one or more of: {', '.join(METRICS)}.")
    if 0 < max(figures) <= 1:
        raise UserError(f"No accuracy in {path} is above 1, so they seem to be fractions. Give them in percent.")
    return list(arms.values())


def _spelling(text: str, known: Mapping[str, str], seen: dict[str, str]) -> str:
    """`CIFAR-100-LT` is `cifar100-lt`. A name that skcl does not know goes by its first spelling.

    Only its letter case may vary, since separators can be all that tells two apart: `mix_1_10` and `mix_11_0`.
    """
    return known.get(column_key(text)) or seen.setdefault(unicodedata.normalize("NFKC", text).casefold(), text)


def _add(arm: Arm, run: Run) -> None:
    if not run.scores:
        arm.left_out.append((run.seed, Problem("missing", run.where, f"Seed {run.seed} of {arm} has no figures.")))
    elif (first := arm.runs.setdefault(run.seed, run)) is not run:
        if first.scores != run.scores:
            raise UserError(
                f"{run.where}: seed {run.seed} of {arm} has other figures at {first.where}. "
                "Remove one row, or tell them apart by variant, recipe, dataset or engine."
            )
        arm.left_out.append((run.seed, Problem("duplicate", run.where, f"It repeats {first.where}, which counts.")))


def _percentage(text: str, column: str, where: str) -> float:
    with contextlib.suppress(ValueError):
        # No percentage has thousands, so a comma is a decimal comma.
        value = float(text.removesuffix("%").replace(",", "."))
        if 0 <= value <= 100:
            return value
    raise UserError(f"{where}: {column} is {text!r}. Give an accuracy from 0 to 100, or leave the cell empty.")

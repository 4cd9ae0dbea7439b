"""Reading a CSV file of results, one run a row."""

import contextlib
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from skcl.comparison.results import Arm, Context, Problem, Results, RunResult, label_namesakes
from skcl.comparison.score_columns import BUDGET_COLUMNS, COLUMNS, find_columns
from skcl.data.loading import BENCHMARKS
from skcl.errors import UserError, listing
from skcl.methods.variants import VARIANTS
from skcl.recipes import ENGINES, RECIPES
from skcl.scoring.figures import FIGURES
from skcl.tables import column_key, read_rows, whole_number

Unit = Literal["percent", "fraction"]
_NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
_FINISHED = {"", "finished", "done", "complete", "completed", "success", "succeeded", "ok"}
_KNOWN_NAMES = {
    "variant": {column_key(row.name): row.name for row in VARIANTS},
    "dataset": {column_key(name): name for name in BENCHMARKS},
    "recipe": {name: name for name in RECIPES},
    "engine": {name: name for name in ENGINES},
}
_FILTERED_EDGES = {row.name for row in VARIANTS if row.changes.get("edges", "all") != "all"}


@dataclass(frozen=True)
class TableOptions:
    """`columns` gives the file's heading for a column of ours. `unit` is that of the scores of 1 or less.

    Without `needs_seed`, a file may lack seeds, and its runs then go by their first line's number.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    unit: Unit | None = None
    needs_seed: bool = True


def read_score_table(path: Path, source: str, options: TableOptions | None = None) -> Results:
    """The columns `variant`, `seed` and one or more metrics are needed."""
    options = options or TableOptions()
    headings, passed_over = find_columns(path, options.columns, options.needs_seed)
    rows = [
        (line, {column: cells[headings[column]] if column in headings else "" for column in COLUMNS})
        for line, cells in read_rows(path, list(dict.fromkeys(headings.values())))
    ]
    if options.unit is None:
        _check_unit(path, [row for row in rows if not _stopped(row[1])])
    arms: dict[tuple[object, ...], Arm] = {}
    strays: list[Problem] = []
    seen: dict[str, str] = {}
    first_lines: dict[tuple[Arm, str], int] = {}
    epochs_seen: dict[Arm, str] = {}
    for line, cells in rows:
        where = f"{path}, line {line}"
        try:
            new = new_arm(source, cells, "epochs" in headings, where, seen)
            seed = whole_number(cells["seed"], "seed", where) if "seed" in headings else line
        except UserError:
            # A run that crashed at its start may have logged nothing.
            if not _stopped(cells):
                raise
            strays.append(_state_problem(cells["state"], where))
            continue
        arm = arms.setdefault((new.context, new.name, new.epochs, *new.stated_budget.items()), new)
        if _stopped(cells):
            arm.left_out.append((seed, _state_problem(cells["state"], where)))
            continue
        figures = {key: _figure(cells[key], key, where, options.unit) for key in FIGURES if _is_filled(cells[key])}
        # The paper's tables ask for last-10 means, which is what such a column has always stood for.
        figures |= {f"{key}@last10": value for key, value in figures.items() if not FIGURES[key].epoch}
        if "seed" not in headings and cells["run"]:
            seed = first_lines.setdefault((arm, cells["run"]), line)
        elif "seed" not in headings and figures and epochs_seen.setdefault(arm, cells["epoch"]) != cells["epoch"]:
            raise UserError(
                f"{where}: the rows of {arm} differ in {headings['epoch']}, so they seem to be one run's log, and are "
                "no independent runs. Keep one row for each run, with a column seed or run. "
                "If each row is a run of its own, add --column epoch=."
            )
        _add(arm, RunResult(where, seed, figures, cells["run"]))
        # The paper's own edge variants have no halves, and are compared as it compares them.
        arm.used_half_b |= arm.name in _FILTERED_EDGES and "half_a" in figures

    if not any(arm.runs for arm in arms.values()):
        if states := dict.fromkeys(cells["state"] for _, cells in rows if _stopped(cells)):
            raise UserError(
                f"No run in {path} is finished: its column {headings['state']} says {listing(states)}. "
                "If that column means something else, add --column state=."
            )
        raise UserError(f"{path} holds no accuracy. It needs rows with one or more of: {', '.join(FIGURES)}.")
    finished = {arm: arm.stated_budget for arm in arms.values() if arm.runs}
    label_namesakes(finished)
    # A stopped run's other epochs or empty cells must not make its variant's name ambiguous, nor hide the run.
    names = {arm.name for arm in finished}
    kept = [arm for arm in arms.values() if arm.runs or arm.name not in names]
    strays += [problem for arm in arms.values() if not arm.runs and arm.name in names for _, problem in arm.left_out]
    return Results(kept, {source: strays}, {source: column_notes(source, headings, passed_over)})


def column_notes(source: str, headings: Mapping[str, str], passed_over: Sequence[str]) -> list[str]:
    """Which columns were read under another name, and which not at all."""
    notes = []
    if renamed := [f"{h} as {column}" for column, h in headings.items() if column_key(h) != column_key(column)]:
        notes.append(f"These columns of {source} are read under another name: {listing(renamed, 30)}.")
    if passed_over:
        notes.append(f"These columns of {source} are passed over: {listing(passed_over, 30)}.")
    return notes


def new_arm(source: str, cells: Mapping[str, str], has_epochs: bool, where: str, seen: dict[str, str]) -> Arm:
    """The arm of a row, without runs. `seen` collects the first spelling of each name."""
    if not cells["variant"]:
        raise UserError(f"{where}: the variant is empty. Fill it in on every row.")
    name, dataset, recipe, engine = (_spelling(cells[column], known, seen) for column, known in _KNOWN_NAMES.items())
    epochs = whole_number(cells["epochs"], "epochs", where) if has_epochs else 0
    budget = {column: _budget_value(column, cells[column]) for column in BUDGET_COLUMNS if _is_filled(cells[column])}
    batch_size = int(size) if (size := budget.get("batch_size", "")).isdecimal() else 0
    context = Context(
        source, dataset, recipe, engine, "", batch_size, budget.get("backbone", ""), budget.get("imbalance", "")
    )
    return Arm(context, name, name, name, epochs, stated_budget=budget)


def _budget_value(column: str, text: str) -> str:
    """One spelling for one value: `128.0` is `128`, and an imbalance of 0.01 is one of 100."""
    if (number := as_number(text)) is None:
        return text.casefold()
    return f"{1 / number if column == 'imbalance' and 0 < number < 1 else number:g}"


def _spelling(text: str, known: Mapping[str, str], seen: dict[str, str]) -> str:
    """`CIFAR-100-LT` is `cifar100-lt`. A name that skcl does not know goes by its first spelling.

    Only its letter case may vary, since separators can be all that tells two apart: `mix_1_10` and `mix_11_0`.
    """
    return known.get(column_key(text)) or seen.setdefault(unicodedata.normalize("NFKC", text).casefold(), text)


def _stopped(cells: Mapping[str, str]) -> bool:
    return cells["state"].casefold() not in _FINISHED


def _state_problem(state: str, where: str) -> Problem:
    kind: Literal["diverged", "unfinished"] = "diverged" if state.casefold() == "diverged" else "unfinished"
    return Problem(kind, where, f"Its state is '{state}'.")


def _add(arm: Arm, run: RunResult) -> None:
    if not run.figures:
        arm.left_out.append((run.seed, Problem("missing", run.where, f"Seed {run.seed} of {arm} has no figures.")))
    elif (first := arm.runs.setdefault(run.seed, run)) is not run:
        if first.figures != run.figures:
            raise UserError(
                f"{run.where}: {f'run {run.name}' if run.name else f'seed {run.seed}'} of {arm} has other figures at "
                f"{first.where}. Keep one row for each run, such as its last epoch's, or tell them apart by "
                "variant, recipe, dataset or engine."
            )
        arm.left_out.append((run.seed, Problem("duplicate", run.where, f"It repeats {first.where}, which counts.")))


def _check_unit(path: Path, rows: Sequence[tuple[int, Mapping[str, str]]]) -> None:
    """0.5 may be half of the images or half a percent, and nothing in the file can settle that."""
    accuracies = [key for key, figure in FIGURES.items() if figure.definition.is_accuracy]
    numbers = [
        (line, m, cells[m], x) for line, cells in rows for m in accuracies if (x := as_number(cells[m])) is not None
    ]
    if not (small := [f"line {line} ({metric} {text})" for line, metric, text, x in numbers if 0 < x <= 1]):
        return
    if large := [f"line {line} ({metric} {text})" for line, metric, text, x in numbers if x > 1]:
        cause = f"{path} seems to mix fractions, at {listing(small, 6)}, with percentages, at {listing(large, 3)}."
    else:
        cause = f"The accuracies in {path} seem to be fractions: {listing(small, 3)}."
    raise UserError(f"{cause} Add --unit fraction if 0.5 there means 50%, or --unit percent if it means 0.5%.")


def _is_filled(text: str) -> bool:
    return text.lower() not in _NO_VALUE


def as_number(text: str) -> float | None:
    """None unless the cell is one."""
    with contextlib.suppress(ValueError):
        # No accuracy or setting has thousands, so a comma is a decimal comma.
        return float(text.replace(",", "."))
    return None


def _figure(text: str, column: str, where: str, unit: Unit | None) -> float:
    value = as_number(text.removesuffix("%"))
    if FIGURES[column].definition.unit != "percent":
        if value is None or not 0 <= value < math.inf:
            raise UserError(f"{where}: {column} is {text!r}. Give a number of 0 or more, or leave the cell empty.")
        return value
    if value is None or not 0 <= value <= 100:
        raise UserError(f"{where}: {column} is {text!r}. Give a percentage from 0 to 100, or leave the cell empty.")
    return round(100 * value, 12) if unit == "fraction" and value <= 1 and not text.endswith("%") else value

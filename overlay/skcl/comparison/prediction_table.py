"""Reading anybody's predictions from CSV files with a row for each image."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skcl.comparison.results import Arm, Results, label_namesakes, scored_run
from skcl.comparison.score_columns import BUDGET_COLUMNS, IMAGE_COLUMNS, SYNONYMS
from skcl.comparison.score_table import TableOptions, as_number, column_notes, new_arm
from skcl.errors import UserError, listing
from skcl.names import spelling_key
from skcl.scoring.scores import Scores
from skcl.tables import column_key, read_headings, read_rows, whole_number

_ARM_COLUMNS = ("variant", "epochs", "dataset", "recipe", "engine", *BUDGET_COLUMNS)
_COLUMNS = (*IMAGE_COLUMNS, "seed", *_ARM_COLUMNS)
_SYNONYMS = SYNONYMS | {
    "variant": ("method", "model"),
    "image": ("path", "file", "filename", "image_id", "id"),
    "label": ("y_true", "true_label", "true_class", "target", "truth"),
    "prediction": ("y_pred", "pred", "predicted", "pred_label", "predicted_label", "predicted_class"),
    "train_count": ("training_images", "training_count", "class_count"),
}
_PER_CLASS = re.compile(r"(?P<kind>logit|prob|proba|probability)s?[\s_:.-]+(?P<name>.+)", re.IGNORECASE)
_SEED_IN_NAME = re.compile(r"(?P<variant>.+?)[\s_.-]*seed[\s_=-]*(?P<seed>\d{1,18})", re.IGNORECASE)


@dataclass
class _Model:
    """The rows of one seed of one variant. `per_class` holds the file's heading for each class that has a column."""

    path: Path
    per_class: Mapping[str, str]
    lines: list[int] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    outputs: list[np.ndarray] = field(default_factory=list)


def is_prediction_table(path: Path, chosen: Mapping[str, str]) -> bool:
    """Whether the file has a row for each image, and not one for each run. `chosen` is from `--column`."""
    headings, per_class, _ = _find_columns(path, chosen)
    return "label" in headings and ("prediction" in headings or bool(per_class))


def read_prediction_tables(paths: Sequence[Path], source: str, options: TableOptions) -> Results:
    """A file without the column `variant` is one model's, and goes by its name, which may end in `seed3`."""
    arms: dict[tuple[object, ...], Arm] = {}
    models: dict[tuple[Arm, int], _Model] = {}
    variants: dict[str, str] = {}
    notes, stems = [], Counter(path.stem for path in paths)
    for path in paths:
        headings, per_class, others = _find_columns(path, options.columns)
        if absent := [
            text for ours, text in options.columns.items() if text and ours in _COLUMNS and ours not in headings
        ]:
            raise UserError(
                f"{path} has no column named {listing(absent)}. It has: {listing([*headings.values(), *others], 30)}."
            )
        name = path.stem if stems[path.stem] == 1 else "-".join(_distinct_parts(path, paths))
        match = _SEED_IN_NAME.fullmatch(name)
        defaults = dict.fromkeys(_COLUMNS, "") | (match.groupdict() if match else {"variant": name, "seed": "0"})
        about_run = [heading for column, heading in headings.items() if column not in IMAGE_COLUMNS]
        about_image = {column: heading for column, heading in headings.items() if column in IMAGE_COLUMNS}
        known: dict[tuple[str, ...], _Model] = {}
        skipped = 0
        for line, cells in read_rows(path, [*headings.values(), *per_class.values()]):
            if "split" in headings and cells[headings["split"]].casefold() not in ("test", "testing"):
                skipped += 1
                continue
            if (model := known.get(key := tuple(cells[heading] for heading in about_run))) is None:
                where, row = f"{path}, line {line}", defaults | {ours: cells[text] for ours, text in headings.items()}
                new = new_arm(source, row, "epochs" in headings, where, variants)
                arm = arms.setdefault((new.context, new.name, new.epochs, *new.stated_budget.items()), new)
                seed = whole_number(row["seed"], "seed", where)
                model = known[key] = models.setdefault((arm, seed), _Model(path, per_class))
                if model.path != path:
                    raise UserError(
                        f"{where}: seed {seed} of {arm} is also in {model.path}. Give each run its own seed."
                    )
            model.lines.append(line)
            for column, heading in about_image.items():
                model.columns[column].append(cells[heading])
            if per_class:
                model.outputs.append(_numbers(cells, per_class, f"{path}, line {line}"))
        if not known:
            remedy = (
                "If its column split means something else, add --column split=."
                if skipped
                else "Add one for each image."
            )
            raise UserError(f"{path} has no row of a test image. {remedy}")
        notes += column_notes(path.name, headings, others)
        notes += [f"{skipped:,} rows of {path.name} are left out, since their split is not test."] * bool(skipped)
    spellings: dict[str, str] = {}
    for (arm, seed), model in models.items():
        arm.runs[seed] = scored_run(str(model.path), seed, _scores(model, spellings))
    label_namesakes({arm: arm.stated_budget for arm in arms.values()})
    return Results(list(arms.values()), {source: []}, {source: notes})


def _find_columns(path: Path, chosen: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """The file's heading for each column of ours, its heading for each class's output, and the headings left over."""
    names = {
        column: [
            column_key(name)
            for name in ([chosen[column]] if column in chosen else [column, *_SYNONYMS.get(column, ())])
            if name
        ]
        for column in _COLUMNS
    }
    known = {key for keys in names.values() for key in keys}
    headings = read_headings(path, lambda cell: column_key(cell) in known or bool(_PER_CLASS.fullmatch(cell)))
    free, found = {column_key(heading): heading for heading in headings if heading}, {}
    for column in sorted(_COLUMNS, key=lambda column: column not in chosen):
        if key := next((key for key in names[column] if key in free), None):
            found[column] = free.pop(key)
    matches = [match for heading in free.values() if (match := _PER_CLASS.fullmatch(heading))]
    logits = [match for match in matches if match["kind"].casefold() == "logit"]
    per_class = {match["name"]: match[0] for match in logits or matches} if len(logits or matches) > 1 else {}
    return found, per_class, [heading for heading in free.values() if heading not in per_class.values()]


def _distinct_parts(path: Path, paths: Sequence[Path]) -> list[str]:
    """The folders that tell files of one name apart, as in `la/seed0/predictions.csv`."""
    folders = [set(other.resolve().parent.parts) for other in paths if other.stem == path.stem]
    return [part for part in path.resolve().parent.parts if part not in set.intersection(*folders)] or [path.name]


def _numbers(cells: Mapping[str, str], per_class: Mapping[str, str], where: str) -> np.ndarray:
    numbers = np.array([as_number(cells[heading]) for heading in per_class.values()], float)
    if len(wrong := np.flatnonzero(~(numbers < np.inf))):
        heading = list(per_class.values())[wrong[0]]
        raise UserError(f"{where}: {heading} is {cells[heading]!r}. Give a number for every class.")
    return numbers


def _scores(model: _Model, spellings: dict[str, str]) -> Scores:
    def where(row: int) -> str:
        return f"{model.path}, line {model.lines[row]}"

    def spelled(text: str) -> str:
        # pandas saves a class's number as 3.0 once a column has had a gap.
        return spellings.setdefault(spelling_key(text := re.sub(r"^(\d+)[.,]0+$", r"\1", text)), text)

    def column(name: str) -> list[str] | None:
        cells = model.columns.get(name)
        if cells and "" in cells:
            raise UserError(f"{where(cells.index(''))}: the {name} is empty. Fill it in on every row.")
        return cells

    def classes_in(name: str) -> list[str]:
        cells = column(name) or []
        names = {text: spelled(text) for text in dict.fromkeys(cells)}
        return [names[text] for text in cells]

    labels, predictions, images = classes_in("label"), classes_in("prediction"), column("image")
    outputs = [spelled(name) for name in model.per_class]
    if images and len(set(images)) < len(images):
        seen: dict[str, int] = {}
        row = next(row for row, image in enumerate(images) if seen.setdefault(image, row) != row)
        raise UserError(
            f"{where(row)}: the image {images[row]} is also in line {model.lines[seen[images[row]]]}. "
            "Keep one row for each image, or tell the models apart with the columns variant and seed."
        )
    names = outputs or sorted({*labels, *predictions}, key=lambda name: (len(name) * name.isdecimal(), name))
    if strangers := sorted({*labels, *predictions} - set(names)):
        raise UserError(
            f"{model.path} has no logit or probability for these classes: {listing(strangers, 5)}. "
            f"Name each such column after its class, as in logit_{strangers[0]}."
        )
    if predictions and not set(predictions) & set(labels):
        raise UserError(
            f"No prediction in {model.path} is among its labels: it has {listing(sorted(set(predictions)), 3)} and "
            f"{listing(sorted(set(labels)), 3)}. Write both as names, or both as numbers."
        )
    values = np.array(model.outputs)
    if outputs and not next(iter(model.per_class.values())).casefold().startswith("logit"):
        if len(wrong := np.flatnonzero((values.min(axis=1) < 0) | (values.sum(axis=1) <= 0))):
            raise UserError(
                f"{where(wrong[0])}: these are no probabilities. If they are logits, name the columns logit_…."
            )
        values /= values.sum(axis=1, keepdims=True)
    if outputs and predictions:
        position = {name: number for number, name in enumerate(names)}
        given = np.arange(len(values)), np.array([position[name] for name in predictions])
        if len(wrong := np.flatnonzero(values[given] < values.max(axis=1))):
            raise UserError(
                f"{where(wrong[0])}: the prediction is not the class with the highest output. "
                "Mend the columns' names, or add --column prediction= to go by the outputs."
            )
        # Rounding can tie the highest outputs, and the prediction says which won.
        values[given] = np.nextafter(values[given], np.inf if values.max() != 1 else 1)
    return Scores(
        values if outputs else predictions,
        labels,
        class_names=names,
        class_counts=_class_counts(model, labels, names),
        names=images,
        groups=column("group"),
    )


def _class_counts(model: _Model, labels: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Each row gives the training images of its own label. A class without test images is in no figure, and gets 0."""
    if "train_count" not in model.columns:
        return None
    counts: dict[str, int] = {}
    rows = dict(zip(zip(labels, model.columns["train_count"], strict=True), model.lines, strict=True))
    for (label, text), line in rows.items():
        count = whole_number(text, "train_count", where := f"{model.path}, line {line}")
        if counts.setdefault(label, count) != count:
            raise UserError(f"{where}: train_count is {count} for {label}, and {counts[label]} elsewhere. Give one.")
    return [counts.get(name, 0) for name in names]

"""Which column of a table holds the images, and which their labels, splits, superclasses and groups.

A column is chosen by `--column` or by its heading. Position counts only where there is no header.
"""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from skcl.data.headings import heading_key, is_number, plain_label
from skcl.data.split_words import split_role, split_word
from skcl.errors import UserError, listing

# The headings of each column, in order of preference.
HEADINGS = {
    "path": (
        *("path", "paths", "filepath", "filepaths", "image path", "img path", "file", "filename", "filenames"),
        *("fname", "image", "images", "image name", "image file", "img", "image id", "img id", "id"),
    ),
    "label": (
        *("label", "labels", "class name", "class", "category", "species", "breed", "target"),
        *("class id", "class index", "category id", "label id"),
    ),
    "superclass": ("superclass", "coarse label", "coarse class", "coarse class name", "supercategory"),
    "split": ("split", "subset", "set", "data set", "partition"),
}
COLUMNS, _NEEDED = (*HEADINGS, "group"), ("path", "label")
_NUMBERED = r"(?:id|uid|no|nr|num|number|code|name)"
_INDIVIDUAL = re.compile(
    rf"(patient|participant|lesion|individual|specimen){_NUMBERED}?"
    rf"|(subject|animal|person|case|study|slide|video|sequence|seq|session|observation|group){_NUMBERED}"
)
# These count only where no individual is named. A column `animal` or `group` may also be a kind of class.
_WIDER = re.compile(rf"(site|location|hospital|camera|subject|animal|group){_NUMBERED}?")
_MARKS = {"1": True, "true": True, "0": False, "false": False, "": False}


@dataclass
class LabelTable:
    """`cells` has each column under its heading, or under its number from 1 if there is no header.

    `lines` has the place of each row in `origin`, counted in `unit`s. `images` are the columns of image files.
    """

    origin: str
    cells: dict[str, list[str]]
    lines: list[int]
    has_header: bool = True
    unit: str = "line"
    images: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.unit} {self.lines[row]}"


@dataclass(frozen=True)
class Columns:
    """Headings. Several `labels` are one-hot. `synonyms` divide the rows as the label does, under other names."""

    path: str
    labels: list[str]
    synonyms: list[str]
    superclass: str | None
    split: str | None
    groups: list[str]

    @property
    def used(self) -> set[str | None]:
        return {self.path, *self.labels, *self.synonyms, self.superclass, self.split, *self.groups}


def column_choices(given: Any) -> tuple[str, ...]:
    """Sorted `OURS=THEIRS` texts, from one such text, from lists of them, or from a mapping. No THEIRS is no column."""
    if isinstance(given, Mapping):
        given = [f"{ours}={'' if theirs is None else theirs}" for ours, theirs in given.items()]
    if isinstance(given, list | tuple):
        choices = sorted({choice for part in given for choice in column_choices(part)})
        if twice := [ours for ours, count in Counter(text.split("=")[0] for text in choices).items() if count > 1]:
            raise UserError(f"--column names two columns for {twice[0]}. Give one.")
        return tuple(choices)
    if given is None:
        return ()
    ours, equals, theirs = (part.strip() for part in str(given).partition("="))
    if ours.lower() not in COLUMNS or not equals or (not theirs and ours.lower() in _NEEDED):
        raise UserError(
            f"--column takes OURS=THEIRS, such as label=diagnosis; got '{given}'. OURS is one of: {listing(COLUMNS)}."
        )
    return (f"{ours.lower()}={theirs}",)


def by_column(choices: Sequence[str]) -> dict[str, str]:
    """The heading that `column_choices` give for each of our columns."""
    return dict(choice.split("=", 1) for choice in choices)


def choose_columns(table: LabelTable, asked: Mapping[str, str], is_first: bool = True) -> Columns:
    """`asked` serves every list of a data set. Those after the first need have only its path and label."""
    chosen = {ours: _find(table, ours, theirs, is_first) for ours, theirs in asked.items()}
    free = [heading for heading in table.cells if not any(heading in (found or ()) for found in chosen.values())]

    def take(ours: str, otherwise: Sequence[str] = ()) -> list[str]:
        if (found := chosen.get(ours)) is None:
            keys = map(heading_key, HEADINGS.get(ours, ()))
            found = [heading for key in keys for heading in free if heading_key(heading) == key] or list(otherwise)
            free[:] = [heading for heading in free if heading not in found]
        return found

    paths = take("path", [heading for heading in table.images if len(table.images) == 1 or heading == "1"])
    if not paths or not (table.has_header or paths == ["1"] or chosen.get("path")):
        raise _no_path(table)
    named = take("label")
    # A column `dataset` more often says where an image came from.
    sources = [one for one in free if heading_key(one) == "dataset" and not any(map(split_role, set(table.cells[one])))]
    free[:] = [heading for heading in free if heading not in sources]
    splits = take("split", [heading for heading in free if gives_splits(table.cells[heading])])
    superclasses = take("superclass")
    _check_alike(table, "split", splits)
    _check_alike(table, "superclass", superclasses)
    groups = take("group", [heading for heading in free if _INDIVIDUAL.fullmatch(heading_key(heading))])
    wider = [heading for heading in free if _WIDER.fullmatch(heading_key(heading))]
    if chosen.get("label"):
        labels, synonyms = (
            named,
            [other for other in free if _is_called("label", other) and _alike(table, named[0], other)],
        )
    elif named:
        _check_alike(table, "label", named)
        labels, synonyms = named[:1], named[1:]
    else:
        filled = [heading for heading in free if any(table.cells[heading]) or table.has_header]
        labels, synonyms = (_one_hot(table, filled, wider) if table.has_header else _by_position(table, filled)), []
    if not groups and chosen.get("group") is None:
        classes = labels_of(table, labels)
        groups = [other for other in wider if other not in labels and not _follows(table.cells[other], classes)]
    return Columns(paths[0], labels, synonyms, next(iter(superclasses), None), next(iter(splits), None), groups)


def labels_of(table: LabelTable, headings: Sequence[str]) -> list[str]:
    """Each row's label, which is empty if it has none. Of one-hot columns, it is the heading of the one with a 1."""
    if len(headings) == 1:
        return list(map(plain_label, table.cells[headings[0]]))
    labels = [""] * len(table.lines)
    for heading in headings:
        for row, cell in enumerate(table.cells[heading]):
            if (mark := _mark(cell)) is None:
                raise UserError(f"{table.place(row)}: the column '{heading}' holds '{cell}', and not 0 or 1.")
            if mark and labels[row]:
                raise UserError(
                    f"{table.place(row)} marks both {labels[row]} and {heading}. Such data are multi-label, and skcl "
                    f"needs one class an image. Keep one, or pass {_option('label', heading)} to tell 0 from 1."
                )
            labels[row] = plain_label(heading) if mark else labels[row]
    return labels


def roles_of(table: LabelTable, heading: str) -> list[str | None]:
    cells = table.cells[heading]
    roles = {cell: split_role(cell) for cell in set(cells)}
    if (row := next((row for row, cell in enumerate(cells) if not roles[cell]), None)) is not None:
        raise UserError(
            f"{table.place(row)}: the column '{heading}' holds '{cells[row]}', and not train, val or test. "
            f"Change the cell, or pass --column split= if that column does not give the split."
        )
    return [roles[cell] for cell in cells]


def groups_of(table: LabelTable, headings: Sequence[str]) -> list[tuple[str, ...]]:
    """Each row's groups, such as `patient 7`. They mean the same in a table that spells its heading otherwise."""
    columns = []
    for heading in headings:
        kind = re.sub(f"{_NUMBERED}$", "", heading_key(heading))
        names = {cell: plain_label(cell).casefold() for cell in set(table.cells[heading])}
        # A spreadsheet saves the patient 007 as 7.
        names = {cell: str(int(name)) if is_number(name) else name for cell, name in names.items()}
        unknown = ("", "-", "?", "-1", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "unknown")
        columns.append([names[cell] not in unknown and f"{kind} {names[cell]}" for cell in table.cells[heading]])
    return [tuple(filter(None, row)) for row in zip(*columns, strict=True)] if columns else [()] * len(table.lines)


def gives_splits(cells: Sequence[str]) -> bool:
    """Whether most cells are just `train`, `val` or `test`."""
    words = ((split_word(cell), count) for cell, count in Counter(cells).most_common(12))
    return 2 * sum(count for word, count in words if word and not word[1]) > len(cells)


def is_known(heading: str, asked: Mapping[str, str]) -> bool:
    return any(_is_called(ours, heading) for ours in HEADINGS) or heading_key(heading) in map(
        heading_key, asked.values()
    )


def _is_called(ours: str, heading: str) -> bool:
    return heading_key(heading) in map(heading_key, HEADINGS[ours])


def _find(table: LabelTable, ours: str, theirs: str, is_first: bool) -> list[str] | None:
    """The columns that `--column` names. None if it leaves this table to its own headings."""
    if not theirs:
        return []
    for names in ([theirs], theirs.split(",") if ours in ("label", "group") else [theirs]):
        found = [
            [name] if name in table.cells else [own for own in table.cells if heading_key(own) == heading_key(name)]
            for name in names
        ]
        if all(len(headings) == 1 for headings in found):
            return [headings[0] for headings in found]
    if is_first or (ours in _NEEDED and table.has_header != theirs.isdecimal()):
        raise UserError(f"{table.origin} has no column '{theirs}', which --column names. {_columns(table)}")
    return None


def _check_alike(table: LabelTable, ours: str, headings: Sequence[str]) -> None:
    if other := next((other for other in headings[1:] if not _alike(table, headings[0], other)), None):
        raise UserError(
            f"In {table.origin}, both '{headings[0]}' and '{other}' could be the {ours}, and they disagree. "
            f"Pass {_option(ours, headings[0])} or {_option(ours, other)}."
        )


def _alike(table: LabelTable, first: str, second: str) -> bool:
    one, other = (list(map(plain_label, table.cells[heading])) for heading in (first, second))
    return _follows(one, other) and _follows(other, one)


def _follows(cells: Sequence[str], keys: Sequence[str]) -> bool:
    """Whether rows with one key always have one cell."""
    return len(set(zip(keys, cells, strict=True))) == len(set(keys))


def _mark(cell: str) -> bool | None:
    """A cell of a one-hot column. None if it is neither 0 nor 1."""
    if cell in _MARKS:
        return _MARKS[cell]
    return _MARKS.get(re.sub(r"[.,]0+(?:e\+00)?$", "", cell.lower()))


def _is_binary(cells: Sequence[str]) -> bool:
    """But for a few cells, which are then named as faults."""
    return sum(count for cell, count in Counter(cells).items() if _mark(cell) is not None) >= 0.8 * len(cells)


def _one_hot(table: LabelTable, free: list[str], wider: list[str]) -> list[str]:
    """The columns of a table that has nothing else which could be its label."""
    free = [heading for heading in free if heading not in wider or _is_binary(table.cells[heading])]
    marks = [heading for heading in free if _is_binary(table.cells[heading])]
    if len(marks) > 1 and marks == free:
        return marks
    texts = [heading for heading in free + wider if not all(map(_is_quantity, set(table.cells[heading])))]
    example = ",".join(marks) if len(marks) > 1 else next(iter(texts or free or wider), "HEADING")
    raise UserError(
        f"{table.origin} has no column called label. {_columns(table)} "
        f"Say which holds the classes, as in {_option('label', example)}."
    )


def _by_position(table: LabelTable, free: list[str]) -> list[str]:
    """The first value after the path, unless the others show that it may be no label."""
    if not free:
        raise UserError(f"{table.place(0)}: {table.cells['1'][0]} has no label. Expected lines of `path label`.")
    first, *others = free
    texts = [other for other in others if not all(map(_is_quantity, set(table.cells[other])))]
    if all(map(_is_quantity, set(table.cells[first]))):
        rivals = [other for other in texts if not _follows(table.cells[other], table.cells[first])]
        rivals += [other for other in texts if len(set(table.cells[other])) > 1 and not _alike(table, first, other)]
        if others and all(_is_binary(table.cells[heading]) for heading in free) and not _alike(table, *free[:2]):
            rivals += others
        if len(others) > 1 and not texts:
            rivals += [other for other in others[::-1] if not _follows(table.cells[other], table.cells[first])]
        if rivals:
            raise UserError(
                f"{table.origin} has several columns that could be the label. {_columns(table)} "
                f"Add a header, or pass {_option('label', first)} or {_option('label', rivals[0])}."
            )
    if others:
        table.notes.append("the label is the first value after the path. The rest is passed over.")
    return [first]


def _is_quantity(cell: str) -> bool:
    return re.fullmatch(r"[-+\d.,eE]*\d|", cell) is not None and not cell[:1].isalpha()


def _no_path(table: LabelTable) -> UserError:
    example = _option("path", next(iter(table.images), "HEADING"))
    if table.has_header:
        return UserError(
            f"{table.origin} has no column called path. {_columns(table)} Say which names the images, as in {example}. "
            "If it has no header, pass --column path=1."
        )
    return UserError(
        f"The lines of {table.origin} do not start with the image. {_columns(table)} "
        f"Add a header that names the columns path, label and split, or pass {example}."
    )


def _columns(table: LabelTable) -> str:
    if table.has_header:
        return f"Its columns are: {listing(table.cells, 30)}."
    examples = (f"{number} ({cells[0]})" for number, cells in table.cells.items())
    return f"It has no header, so its columns go by number: {listing(examples)}."


def _option(ours: str, theirs: str) -> str:
    return f"--column {ours}={shlex.quote(theirs)}"

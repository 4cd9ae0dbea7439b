"""The descriptions file as a worksheet: what is still to be drafted, and what the user has made their own."""

import csv
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skcl.errors import UserError, listing
from skcl.files import write_atomically
from skcl.graph.descriptions import COLUMNS
from skcl.names import doubled, pair_names, spelling_key
from skcl.output.text import for_spreadsheet
from skcl.tables import read_named_rows

Row = dict[str, str]


@dataclass(frozen=True)
class Sheet:
    """`rows` is the whole file, the user's other rows and columns included. `wanted` are those of this folder.

    `has_new_superclasses` says that the file should be saved even if nothing is drafted.
    """

    rows: list[Row]
    wanted: list[Row]
    has_new_superclasses: bool


def open_sheet(
    path: Path, class_names: Sequence[str], superclasses: Path | None, from_data: Sequence[str] | None = None
) -> Sheet:
    """The file's rows, if it exists, with an empty row added for each class and superclass that lacks one.

    A class's superclass is the one in the file `superclasses`, or else in its row, or else in `from_data`.
    """
    if twice := doubled(class_names):
        raise UserError(f"A descriptions file cannot tell these classes apart: {listing(twice)}. Rename one of each.")
    rows = [row for _, row in read_named_rows(path, ("description",), COLUMNS, others=True)] if path.exists() else []
    named = {spelling_key(row["superclass"]) for row in rows}
    matched = set(pair_names(class_names, [row["name"] for row in rows]).values())

    def is_superclass(row: Row) -> bool:
        return not row["superclass"] and (spelling_key(row["name"]) in named or row["name"] not in matched)

    levels = [[row for row in rows if is_superclass(row) == coarse] for coarse in (False, True)]
    if twice := [names for level in levels for names in doubled(row["name"] for row in level)]:
        raise UserError(f"{path} describes these more than once: {listing(twice)}. Keep one row for each.")
    fine, coarse = ({spelling_key(row["name"]): row for row in level} for level in levels)

    def row_of(name: str, level: dict[str, Row]) -> Row:
        if spelling_key(name) not in level:
            rows.append(level.setdefault(spelling_key(name), dict.fromkeys(COLUMNS, "") | {"name": name}))
        return level[spelling_key(name)]

    matches = pair_names(class_names, [row["name"] for row in fine.values()])
    wanted = [row_of(matches.get(name, name), fine) for name in class_names]
    before = [row["superclass"] for row in wanted]
    given = _read_superclasses(superclasses, class_names) if superclasses else None
    for position, row in enumerate(wanted):
        # Without a superclass, the row of a class that shares its superclass's name would be read as that one's.
        own = row["name"] if spelling_key(row["name"]) in named else ""
        row["superclass"] = (
            given[position] if given else before[position] or (from_data[position] if from_data else own)
        )
    parents = {spelling_key(row["superclass"]): row["superclass"] for row in wanted if row["superclass"]}
    changed = before != [row["superclass"] for row in wanted]
    return Sheet(rows, wanted + [row_of(name, coarse) for name in parents.values()], changed)


def is_untouched_draft(row: Row) -> bool:
    return row["draft"] == _checksum(row["description"])


def record_draft(row: Row, description: str, model: str, prompt: str) -> None:
    row.update(description=description, model=model, prompt=prompt, draft=_checksum(description))


def save_sheet(sheet: Sheet, path: Path) -> None:
    columns = [
        *COLUMNS,
        *dict.fromkeys(key for row in sheet.rows for key, cell in row.items() if cell and key not in COLUMNS),
    ]
    table = [columns, *([row.get(column, "") for column in columns] for row in sheet.rows)]
    text = io.StringIO()
    csv.writer(text).writerows([for_spreadsheet(" ".join(cell.splitlines())) for cell in row] for row in table)
    path.parent.mkdir(parents=True, exist_ok=True)
    # With the mark that makes Excel read it as UTF-8.
    write_atomically(path, text.getvalue().encode("utf-8-sig"))


def _checksum(description: str) -> str:
    # A letter first, so that no spreadsheet takes it for a number.
    return "h" + hashlib.sha256(description.encode()).hexdigest()[:12]


def _read_superclasses(path: Path, class_names: Sequence[str]) -> list[str]:
    rows = [row for _, row in read_named_rows(path, ("superclass",)) if row["superclass"]]
    if twice := doubled(row["name"] for row in rows):
        raise UserError(f"{path} lists these more than once: {listing(twice)}. Keep one row for each.")
    given = {row["name"]: row["superclass"] for row in rows}
    matches = pair_names(class_names, list(given))
    if missing := [name for name in class_names if name not in matches]:
        raise UserError(f"{path} gives no superclass for: {listing(missing)}. Give every class one.")
    return [given[matches[name]] for name in class_names]

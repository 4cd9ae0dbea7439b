"""The descriptions file as a worksheet: what is still to be drafted, and what the user has made their own."""

import csv
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skcl.analysis.output.text import for_spreadsheet
from skcl.errors import UserError, listing
from skcl.files import write_atomically
from skcl.names import doubled, name_key
from skcl.tables import read_named_rows

# `draft` is a checksum of the model's text, which tells an edited description from an untouched one.
COLUMNS = ("name", "superclass", "description", "model", "prompt", "draft")
Row = dict[str, str]


@dataclass(frozen=True)
class Sheet:
    """`rows` is the whole file, the user's other rows and columns included. `wanted` are those of this folder."""

    rows: list[Row]
    wanted: list[Row]


def open_sheet(path: Path, class_names: Sequence[str], superclasses: Path | None) -> Sheet:
    """The file's rows, if it exists, with an empty row added for each class and superclass that lacks one."""
    rows = [row for _, row in read_named_rows(path, ("description",), COLUMNS, others=True)] if path.exists() else []
    class_keys = set(map(name_key, class_names))
    named = {name_key(row["superclass"]) for row in rows}

    def is_superclass(row: Row) -> bool:
        key = name_key(row["name"])
        return not row["superclass"] and (key in named or key not in class_keys)

    levels = [[row for row in rows if is_superclass(row) == coarse] for coarse in (False, True)]
    if twice := [names for level in levels for names in doubled(row["name"] for row in level)]:
        raise UserError(f"{path} describes these more than once: {listing(twice)}. Keep one row for each.")
    fine, coarse = ({name_key(row["name"]): row for row in level} for level in levels)

    def row_of(name: str, level: dict[str, Row]) -> Row:
        if name_key(name) not in level:
            rows.append(level.setdefault(name_key(name), dict.fromkeys(COLUMNS, "") | {"name": name}))
        return level[name_key(name)]

    wanted = [row_of(name, fine) for name in class_names]
    if superclasses:
        for row, superclass in zip(wanted, _read_superclasses(superclasses, class_names), strict=True):
            row["superclass"] = superclass
    parents = {name_key(row["superclass"]): row["superclass"] for row in wanted if row["superclass"]}
    return Sheet(rows, wanted + [row_of(name, coarse) for name in parents.values()])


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
    given = {name_key(row["name"]): row["superclass"] for row in rows}
    if missing := [name for name in class_names if name_key(name) not in given]:
        raise UserError(f"{path} gives no superclass for: {listing(missing)}. Give every class one.")
    return [given[name_key(name)] for name in class_names]

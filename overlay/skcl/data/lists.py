"""List files: lines of `path label`, as ImageNet-LT has them, or a CSV table with a path and a label."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skcl.data.headings import find_headings, plain_label, read_lines
from skcl.data.split_folders import split_role
from skcl.data.tree import SUFFIXES
from skcl.errors import UserError, listing
from skcl.tables import HEADER_WITHIN_LINES, read_rows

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
FORMS = "Expected lines of `path label`, or a table with the columns path and label."
_SUFFIX = "|".join(re.escape(suffix) for suffix in SUFFIXES)
_LINE = re.compile(rf'"?(.+?(?:{_SUFFIX}))"?(?: *([,;|\t])| +|$)(.*)', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    """`role` is the split that a table's own column gives the row."""

    line: int
    path: str
    label: str
    superclass: str = ""
    role: str | None = None


@dataclass
class ImageList:
    path: Path
    rows: list[Row]
    notes: list[str] = field(default_factory=list)

    def rows_for(self, role: str) -> list[Row]:
        return [row for row in self.rows if row.role in (role, None)]


def read_list(path: Path) -> ImageList:
    lines = read_lines(path)
    found = ImageList(path, [])
    if header := find_headings(lines, HEADINGS, ("path", "label")):
        found.rows = list(_table_rows(path, header[0]))
        if header[1]:
            found.notes.append(
                f"{path.name}: the labels are the column '{header[0]['label']}'. "
                f"Columns passed over: {listing(header[1])}."
            )
    else:
        found.rows = list(_plain_rows(found, lines))
    if not found.rows:
        raise UserError(f"{path} lists no image. {FORMS}")
    if unlabelled := next((row for row in found.rows if not row.label), None):
        raise UserError(f"{path}, line {unlabelled.line}: {unlabelled.path} has no label. {FORMS}")
    return found


def looks_like_list(path: Path) -> bool:
    """From its first lines, for a file that nobody asked to read."""
    if path.suffix.lower() not in (".txt", ".csv", ".tsv") or not path.is_file():
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(4096).splitlines()
    except OSError:
        return False
    # In a list, the path comes first. A table of classes may name an example image further on.
    rows = [match for line in lines if (match := _LINE.fullmatch(line.strip())) and match[3]]
    return bool(find_headings(lines, HEADINGS, ("path", "label"))) or sum("," not in row[1] for row in rows) > 1


def _table_rows(path: Path, headings: dict[str, str]) -> Iterator[Row]:
    for line, cells in read_rows(path, list(headings.values())):
        row = {column: cells[heading] for column, heading in headings.items()}
        role = split_role(row["split"]) if "split" in row else None
        if "split" in row and not role:
            raise UserError(
                f"{path}, line {line}: the column '{headings['split']}' holds '{row['split']}', and not train, val "
                "or test. Change the cell, or rename the column if it does not give the split."
            )
        if not row["path"]:
            raise UserError(f"{path}, line {line}: the path is empty.")
        yield Row(line, row["path"], plain_label(row["label"]), plain_label(row.get("superclass", "")), role)


def _plain_rows(found: ImageList, lines: list[str]) -> Iterator[Row]:
    begun = further = False
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line.strip(',;|\t "') or line.startswith("# "):
            continue
        if not (match := _LINE.fullmatch(line)):
            if not begun and number <= HEADER_WITHIN_LINES:
                found.notes.append(f"{found.path.name}, line {number} names no image, and was taken for a title.")
                continue
            raise UserError(f"{found.path}, line {number} names no image ({', '.join(SUFFIXES)}). {FORMS}")
        begun = True
        path, separator, rest = match.groups()
        if separator:
            cells = next(csv.reader([rest], delimiter=separator, skipinitialspace=True), [])
        else:
            # Words after the path are one name, as in `sea otter`. Numbers are a label and something else.
            cells = rest.split()
            if not all(re.fullmatch(r"[-+\d.]+", cell) for cell in cells):
                cells = [rest.strip('" ')]
        further |= any(cells[1:])
        yield Row(number, path, plain_label(cells[0].strip()) if cells else "")
    if further:
        found.notes.append(f"{found.path.name}: the label is the first value after the path. The rest is passed over.")

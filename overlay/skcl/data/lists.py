"""List files, which name images and their labels."""

import re
from collections.abc import Mapping
from pathlib import Path

from skcl.data.columns import Columns, LabelTable, choose_columns, groups_of, is_known, labels_of, roles_of
from skcl.data.headings import heading_key, plain_label
from skcl.data.list_formats import JSON_SUFFIXES, PATH_AND_REST, read_table
from skcl.data.list_rows import ImageList, Row
from skcl.errors import UserError, listing
from skcl.tables import SEPARATORS


def read_list(path: Path, asked: Mapping[str, str], is_first: bool) -> ImageList:
    """`asked` and `is_first` are as in `choose_columns`."""
    table = read_table(path, asked)
    columns = choose_columns(table, asked, is_first)
    paths, labels = table.cells[columns.path], labels_of(table, columns.labels)
    for row, (image, label) in enumerate(zip(paths, labels, strict=True)):
        if not image:
            raise UserError(f"{table.place(row)}: the path is empty.")
        if not label:
            raise UserError(f"{table.place(row)}: {image} has no label. Give it one, or remove it.")
        if re.fullmatch(r"\[.*,.*\]|\{.*:.*\}", label):
            raise UserError(
                f"{table.place(row)}: {image} has the labels {label}. Such data are multi-label, and skcl needs one "
                "class an image. Keep one."
            )
    parents = labels_of(table, [columns.superclass]) if columns.superclass else [""] * len(paths)
    roles = roles_of(table, columns.split) if columns.split else [None] * len(paths)
    rows = list(map(Row, table.lines, paths, labels, parents, roles, groups_of(table, columns.groups)))
    synonyms = {
        heading_key(heading): dict(zip(labels, map(plain_label, table.cells[heading]), strict=True))
        for heading in columns.synonyms
    }
    return ImageList(path, rows, [f"{path.name}: {note}" for note in _notes(table, columns)], table.unit, synonyms)


def looks_like_list(path: Path) -> bool:
    """From its first lines, for a file that nobody asked to read."""
    if path.suffix.lower() not in (".txt", ".csv", ".tsv", *JSON_SUFFIXES) or not path.is_file():
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(4096)
    except OSError:
        return False
    if path.suffix.lower() in JSON_SUFFIXES:
        return '"file_name"' in text
    lines = text.splitlines() or [""]
    headings = {heading_key(cell.strip('" ')) for cell in re.split(f"[{SEPARATORS}]", lines[0])}
    # In a list, the path comes first. A table of classes may name an example image further on.
    rows = [match for line in lines if (match := PATH_AND_REST.fullmatch(line.strip())) and match[2]]
    named = sum(is_known(heading, {}) for heading in headings)
    is_table = len(headings) > 1 and (named > 1 or "imageid" in headings) and "name" not in headings
    return is_table or sum("," not in row[1] for row in rows) > 1


def _notes(table: LabelTable, columns: Columns) -> list[str]:
    notes = list(table.notes)
    if len(columns.labels) > 1:
        notes.append(f"each of these columns is a class: {listing(columns.labels)}.")
    elif table.has_header and (others := [heading for heading in table.cells if heading not in columns.used]):
        notes.append(f"the labels are the column '{columns.labels[0]}'. Columns passed over: {listing(others)}.")
    if columns.groups:
        notes.append(
            f"images that share a value of {' or '.join(columns.groups)} are one group, which stays together when "
            "images are held out. --column group=HEADING names another column."
        )
    return notes

"""How releases up to 0.2.0 read a list of images: by position, wherever they did not know its headings."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from skcl.data.columns import HEADINGS
from skcl.data.headings import find_headings, plain_label, read_lines
from skcl.data.list_rows import ImageList, Row
from skcl.data.split_words import split_role
from skcl.errors import UserError
from skcl.tables import read_rows

_LINE = re.compile(
    r'"?(.+?\.(?:avif|bmp|gif|jfif|jpe|jpeg|jpg|pgm|png|ppm|tif|tiff|webp))"?(?: *([,;|\t])| +|$)(.*)', re.IGNORECASE
)


def read_old_list(path: Path) -> ImageList:
    """It checks little, since the run's fingerprint tells if the list is no longer the one that it read."""
    lines = read_lines(path)
    header = find_headings(lines, HEADINGS, ("path", "label"))
    if not (rows := list(_table_rows(path, header[0]) if header else _plain_rows(lines))):
        raise UserError(f"{path} no longer lists the images that this run began with. Put it back as it was.")
    return ImageList(path, rows)


def _table_rows(path: Path, headings: dict[str, str]) -> Iterator[Row]:
    for line, cells in read_rows(path, list(headings.values())):
        row = {column: cells[heading] for column, heading in headings.items()}
        role = split_role(row.get("split", ""))
        yield Row(line, row["path"], plain_label(row["label"]), plain_label(row.get("superclass", "")), role)


def _plain_rows(lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line.startswith("# ") or not (match := _LINE.fullmatch(line)):
            continue
        path, separator, rest = match.groups()
        if separator:
            cells = next(csv.reader([rest], delimiter=separator, skipinitialspace=True), [])
        else:
            cells = rest.split()
            if not all(re.fullmatch(r"[-+\d.]+", cell) for cell in cells):
                cells = [rest.strip('" ')]
        yield Row(number, path, plain_label(cells[0].strip()) if cells else "")

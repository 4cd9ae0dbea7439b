"""A list of images as a table of text: from CSV, from lines of `path label`, or from JSON."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skcl.data.columns import LabelTable, gives_splits, is_known
from skcl.data.headings import is_number, read_lines
from skcl.data.json_lists import json_records
from skcl.data.spec import refuse_arrays
from skcl.data.split_words import split_role
from skcl.data.tree import SUFFIXES, is_image
from skcl.errors import UserError
from skcl.tables import HEADER_WITHIN_LINES, SEPARATORS, first_rows, read_cells

FORMS = "Expected lines of `path label`, or a table with the columns path and label."
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SUFFIX = "|".join(re.escape(suffix) for suffix in SUFFIXES)
# A path may hold spaces, so it ends at its suffix.
PATH_AND_REST = re.compile(rf'"?(.+?(?:{_SUFFIX}))"?(?: *[{SEPARATORS}]| +|$)(.*)', re.IGNORECASE)

Rows = list[tuple[int, list[str]]]


def read_table(path: Path, asked: Mapping[str, str]) -> LabelTable:
    """`asked` has the headings that `--column` gives, by which a header is known too."""
    refuse_arrays(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".feather", ".xml"):
        raise UserError(f"{path} is in a format that skcl does not read. Save its table as 'CSV UTF-8'.")
    if path.suffix.lower() not in JSON_SUFFIXES:
        return _from_text(path, asked)
    records, unit = json_records(path)
    headings = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [(line, [record.get(key, "") for key in headings]) for line, record in records]
    return _table(path, headings, rows, unit)


def _from_text(path: Path, asked: Mapping[str, str]) -> LabelTable:
    lines = [line.strip() for line in read_lines(path)]
    top = enumerate(lines[:HEADER_WITHIN_LINES], start=1)
    start = next((number for number, line in top if not _is_comment(line) and PATH_AND_REST.fullmatch(line)), 0)
    readings = [reading for reading in first_rows(path) if sum(map(bool, reading[2])) > 1]
    widths = {separator: len(cells) for number, separator, cells in readings if number == start}
    if not start and asked.get("path", "").isdecimal():
        # Names without a suffix, and no header: only the option tells that the first line is an image.
        words = [(number, line.split(maxsplit=1)) for number, line in enumerate(lines, start=1) if line]
        return _table(path, None, list(read_cells(path, readings[0][1], 0)) if readings else words)

    def rank(reading: tuple[int, str, list[str]]) -> tuple[int, int]:
        return sum(is_known(cell, asked) for cell in reading[2] if cell), sum(map(bool, reading[2]))

    # A line above the images that has their columns is their header, whatever it calls them.
    headers = [
        (number, separator, cells)
        for number, separator, cells in readings
        if not start or (number < start and (separator in lines[start - 1]))
        if not start or rank((number, separator, cells))[0] or len(cells) == widths.get(separator)
    ]
    if headers:
        number, separator, headings = max(headers[::-1] if start else headers, key=rank)
        return _table(path, headings, list(read_cells(path, separator, number, headings)))
    if not start:
        return _from_words(path, lines, 0, asked)
    places = [
        (min(column for column, cell in enumerate(cells) if is_image(cell)), separator)
        for number, separator, cells in readings
        if number == start and any(map(is_image, cells))
    ]
    if not places:
        return _from_words(path, lines, start, asked)
    rows = [row for row in read_cells(path, min(places)[1], start - 1) if not _is_comment(row[1][0])]
    return _with_titles(_table(path, None, rows), lines[: start - 1])


def _from_words(path: Path, lines: list[str], start: int, asked: Mapping[str, str]) -> LabelTable:
    """Lines whose values are parted by spaces. `start` is the first that names an image file, or 0."""
    filled = [(number, text) for number, line in enumerate(lines, 1) if (text := line.rstrip(f"{SEPARATORS} "))]
    above = [(number, line.lstrip("# ").split()) for number, line in filled if number < start] or [(0, [])]
    header, headings = above[-1] if start or not filled else (filled[0][0], filled[0][1].split())
    known = sum(is_known(heading, asked) for heading in headings)
    if not (known > 1 or (known and len(headings) == len(lines[start - 1].split()) > 1)):
        header, headings = max(start - 1, 0), []
    rows = []
    for number, line in filled:
        if number <= header or _is_comment(line) or not line.strip('"'):
            continue
        if len(line.split()) == len(headings):
            rows.append((number, line.split()))
        elif match := PATH_AND_REST.fullmatch(line):
            rows.append((number, [match[1], *match[2].replace('"', "").split(maxsplit=len(headings) - 2)]))
        elif start:
            raise UserError(f"{path}, line {number} names no image ({', '.join(SUFFIXES)}). {FORMS}")
    if headings:
        return _table(path, headings, rows)
    by_number = any(map(str.isdecimal, asked.values()))
    return _with_titles(_table(path, None, rows if by_number else _with_names_joined(path, rows)), lines[:header])


def _with_names_joined(path: Path, rows: Rows) -> Rows:
    """Words after the path are one name, as in `sea otter`, but for a split at the end or a number at the start."""
    if all(len(cells) < 3 or is_number(cells[1].removesuffix(".0")) for _, cells in rows):
        return rows
    lasts = [cells[-1] for _, cells in rows]
    has_splits = gives_splits(lasts)
    end = -1 if has_splits else None
    names = {tuple(cells[1:end]) for _, cells in rows}
    # `freight train` is a name, and `cat train` is not. Nor is `cat 640`, beside `cat 800` and `dog 640`.
    is_one_split = has_splits and len({split_role(last) for last in set(lasts)} - {None}) == 1
    ends_in_values = all(len(name) > 1 and re.fullmatch(r"[-+\d.]+", name[-1]) for name in names)
    if is_one_split or (ends_in_values and 1 < len({name[0] for name in names}) < len(names)):
        line, cells = rows[0]
        raise UserError(
            f"{path}, line {line}: '{' '.join(cells[1:])}' could be one name or several values. "
            "Put a comma or a tab between the values, or pass --column label=2 if the label is the first word."
        )
    return [(line, [cells[0], " ".join(cells[1:end]), *(cells[-1:] if has_splits else [])]) for line, cells in rows]


def _table(path: Path, headings: Sequence[str] | None, rows: Rows, unit: str = "line") -> LabelTable:
    if not rows:
        raise UserError(f"{path} lists no image. {FORMS} If names lack their suffix, pass --column path=1.")
    names = headings or [str(number + 1) for number in range(max(len(cells) for _, cells in rows))]
    columns: dict[str, list[str]] = {}
    for index, name in enumerate(names):
        column = [cells[index] if index < len(cells) else "" for _, cells in rows]
        # A column without a heading is pandas' index, or what a spreadsheet left behind.
        if name and not name.startswith("Unnamed: ") and columns.setdefault(name, column) != column:
            raise UserError(f"{path} has the column '{name}' twice. Remove or rename one.")
    images = [name for name, cells in columns.items() if is_image(cells[0])]
    return LabelTable(str(path), columns, [line for line, _ in rows], headings is not None, unit, images)


def _with_titles(table: LabelTable, above: Iterable[str]) -> LabelTable:
    titles = (number for number, line in enumerate(above, 1) if line.strip(f'{SEPARATORS} "') and not _is_comment(line))
    table.notes += [f"line {number} names no image, and was taken for a title." for number in titles]
    return table


def _is_comment(line: str) -> bool:
    return line.startswith("# ")

"""The one reader of users' CSV files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TextIO

from skcl.errors import UserError
from skcl.names import name_key

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50


def read_rows(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), *, others: bool = False
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield (line number, cells by column) for each row that is not empty.

    The header is the first line that names every required column, in any order and letter case and
    with any of `SEPARATORS`; a title above it is passed over. Cells are stripped. An optional column
    that is absent reads as empty. With `others`, the remaining columns come too, under their own headings.
    """
    with _opened(path) as file:
        above, separator, headings = _find_header(path, file, required)
        header = [column_key(heading) for heading in headings]
        keys = {column: column_key(column) for column in (*required, *optional)}
        if twice := [column for column, key in keys.items() if header.count(key) > 1]:
            raise UserError(f"{path} has the column '{twice[0]}' twice. Remove or rename one.")
        positions = {column: header.index(key) for column, key in keys.items() if key in header}
        absent = {column: "" for column in keys if column not in positions}
        for index, heading in enumerate(headings if others else []):
            if header[index] not in keys.values():
                positions[heading if heading and heading not in positions else f"column {index + 1}"] = index
        for line, cells in _cells(path, file, separator, above, headings):
            yield line, absent | {column: cells[index] for column, index in positions.items()}


def read_cells(path: Path, separator: str, above: int, headings: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, cells) for each row after line `above`, for a caller that finds the header itself."""
    with _opened(path) as file:
        yield from _cells(path, islice(file, above, None), separator, above, headings)


def first_rows(path: Path) -> list[tuple[int, str, list[str]]]:
    """(line number, separator, cells) for each line that could be the header, under each of `SEPARATORS`."""
    with _opened(path) as file:
        return list(_possible_headers(path, file))


def read_named_rows(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), *, others: bool = False
) -> Iterator[tuple[int, dict[str, str]]]:
    """`read_rows` for a file with one row a class: it also needs a column `name`, filled in every row."""
    for line, cells in read_rows(path, ("name", *required), optional, others=others):
        if not name_key(cells["name"]):
            raise UserError(f"{path}, line {line}: the name is empty.")
        yield line, cells


def read_headings(path: Path, is_heading: Callable[[str], bool]) -> list[str]:
    """For a file whose columns are not known beforehand: the first line with the most cells that pass `is_heading`."""
    lines = [cells for _, _, cells in first_rows(path)]
    return max(lines, key=lambda cells: (sum(map(is_heading, cells)), sum(map(bool, cells)) > 1), default=[])


def column_key(text: str) -> str:
    """The form in which headings are compared: `Last-10`, `last 10` and `last10` are one column."""
    return name_key(text).replace(" ", "")


def whole_number(text: str, column: str, where: str) -> int:
    """A cell as a count. Spreadsheets and pandas may have saved 300 as `300.0` or `3.00E+02`."""
    # Three decimals could as well be thousands: 1.000.
    if match := re.fullmatch(r"\+?(\d{1,18})(?:[.,](?:00?|0{4,}))?", text):
        return int(match[1])
    if re.fullmatch(r"\+?\d(?:[.,]\d{1,20})?[eE]\+?(?:0*\d|0*1[0-7])", text):
        number = Decimal(text.replace(",", "."))
        if number == int(number):
            return int(number)
    raise UserError(f"{where}: {column} is {text!r}. Give a whole number, in digits alone.")


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not text in UTF-8. Save it as 'CSV UTF-8'.") from error


def _cells(
    path: Path, lines: Iterator[str], separator: str, above: int, headings: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    header, end = [column_key(heading) for heading in headings], above
    # Strict, because a quote that is never closed would swallow the rows below it.
    reader = csv.reader(_tight(lines, separator), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            line, end = end + 1, above + reader.line_num
            cells = [_unguarded(cell.strip()) for cell in raw]
            if not any(cells) or _repeats(header, cells):
                continue
            if header and any(cells[len(header) :]):
                raise UserError(
                    f"{path}, line {line}: more cells than the header has columns. "
                    f"Put double quotes around text that contains {separator!r}."
                )
            yield line, cells + [""] * (len(header) - len(cells))
    except csv.Error as error:
        raise UserError(f"{path}, line {end + 1}: {error}. Check the double quotes in that row.") from error


def _tight(lines: Iterator[str], separator: str) -> Iterator[str]:
    """Without the spaces after a closing quote, which a strict reader refuses."""
    end = re.escape(separator)
    # An odd run of quotes, or an empty cell's two. Any other even run is a quote within the text.
    padding = re.compile(rf'((?<!")(?:"")*"|(?<![^{end}]) *"") +(?={end}|\r|\n|$)')
    return (padding.sub(r"\1", line) if '" ' in line else line for line in lines)


def _possible_headers(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(islice(lines, HEADER_WITHIN_LINES), start=1):
        for separator in SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error as error:
                raise UserError(f"{path}, line {number}: {error}. Is it a CSV file?") from error
            yield number, separator, [cell.strip() for cell in cells]


def _find_header(path: Path, lines: Iterator[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    wanted = {column_key(column) for column in required}
    closest: set[str] = set()
    for number, separator, cells in _possible_headers(path, lines):
        header = {column_key(cell) for cell in cells}
        if wanted <= header:
            return number, separator, cells
        closest = max(closest, wanted & header, key=len)
    missing = [column for column in required if column_key(column) not in closest]
    raise UserError(
        f"{path} has no column named {', '.join(missing)}. It needs a header row with: {', '.join(required)}."
    )


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running `=1+1`, as in the files that skcl writes."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def _repeats(header: list[str], cells: list[str]) -> bool:
    """Whether the row is the header again, as when two files were joined."""
    return len(cells) == len(header) and all(column_key(a) == b for a, b in zip(cells, header, strict=True))

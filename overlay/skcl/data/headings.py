"""Finding a table's columns under any of the headings that people give them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from skcl.errors import UserError
from skcl.tables import HEADER_WITHIN_LINES, SEPARATORS, column_key


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not text in UTF-8. Save it as UTF-8, or from a spreadsheet as 'CSV UTF-8'."
        ) from error


def find_headings(
    lines: Sequence[str], aliases: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[dict[str, str], list[str]] | None:
    """The heading that stands for each column of `aliases`, and the other headings. None without such a header.

    Earlier aliases win, and no heading serves two columns. A remark in brackets, as in `Class ID (int)`, is ignored.
    """
    for line in lines[:HEADER_WITHIN_LINES]:
        cells = [cell.strip().strip('"').strip() for cell in re.split(f"[{SEPARATORS}]", line)]
        free = {column_key(re.sub(r"\(.*\)", "", cell)): cell for cell in cells if cell}
        found = {}
        for column, names in aliases.items():
            if key := next((column_key(name) for name in names if column_key(name) in free), None):
                found[column] = free.pop(key)
        if all(column in found for column in required):
            return found, list(free.values())
    return None


@lru_cache(maxsize=1024)
def heading_key(heading: str) -> str:
    """`Image.ID`, `# image id` and `image_id (str)` are one heading."""
    return column_key(re.sub(r"\(.*\)|^#|\.", "", heading))


@lru_cache(maxsize=2**16)
def plain_label(text: str) -> str:
    """Spreadsheets and pandas may have saved the label 3 as `3.0`."""
    return text.partition(".")[0] if re.fullmatch(r"-?\d+\.0+", text) else plain_text(text)


def plain_text(text: str) -> str:
    """Without the differences that nobody can see: kinds of space, and the two ways to store an accent."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def is_number(label: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,18}", label) is not None


def same_signs(first: str, second: str) -> bool:
    """Names are matched without regard to hyphens, but `-1` is not `1`, nor `A-` `A`."""
    return (first.startswith("-"), first.endswith("-")) == (second.startswith("-"), second.endswith("-"))

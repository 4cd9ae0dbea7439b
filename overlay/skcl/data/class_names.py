"""The file of `--class-names`, which gives words for labels such as `7` or folders such as `n01440764`."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skcl.data.headings import find_headings, heading_key, is_number, plain_label, plain_text, read_lines, same_signs
from skcl.errors import UserError, listing
from skcl.names import match_names, unnumbered
from skcl.tables import read_rows

HEADINGS = {
    "label": ("label", "id", "class id", "index", "class index", "label id", "category id", "code", "wnid", "folder"),
    "name": ("name", "class name", "label name", "class", "category", "species", "label"),
    "superclass": ("superclass", "coarse class name", "coarse class", "coarse name", "supercategory"),
}
FORMS = "Expected one name a line, lines of `label name`, or a table with the columns label and name."
_CODE = re.compile(r"(?:(?P<letters>[a-z]{0,2})|class|label|category)[\s._-]*(?P<number>\d+)")
_DIGITS_OF_A_NAME = 3


@dataclass(frozen=True)
class ClassName:
    name: str
    superclass: str = ""


def read_class_names(
    path: Path, labels: Sequence[str], folders: dict[str, str], refuses_doubt: bool = True
) -> dict[str, ClassName]:
    """The name of each label. The file may go by the labels, or by `folders`, which has the folder of each."""
    lines = read_lines(path)
    headings: list[str] = []
    if path.suffix.lower() == ".json":
        readings = _from_json(path, "\n".join(lines), labels)
    elif header := find_headings(lines, HEADINGS, ("label", "name")):
        keys = set(map(heading_key, HEADINGS["label"]))
        headings = [header[0]["label"], *(other for other in header[1] if heading_key(other) in keys)]
        readings = [_from_table(path, header[0] | {"label": heading}) for heading in headings]
    else:
        _refuse_table_without_names(path, lines)
        readings = _from_lines([line.strip() for line in lines], labels)

    fewest, fitting = list(labels), {}
    for index, reading in enumerate(readings):
        for own in ({label: label for label in labels}, folders):
            matches = match_names([_key(key) for key in own.values()], [_key(key) for key, _ in reading])
            matches = {key: match for key, match in matches.items() if not refuses_doubt or same_signs(key, match)}
            missing = [label for label in labels if label not in own or _key(own[label]) not in matches]
            fewest = min(fewest, missing, key=len)
            if not missing:
                names = _by_key(path, reading)
                fitting[index] = {label: names[matches[_key(own[label])]] for label in labels}
                break
        if fitting and not (headings and refuses_doubt):
            break
    if not fitting:
        raise UserError(
            f"{path} gives no name for: {listing(fewest)}. {FORMS} "
            "With one name a line, the labels must be the numbers from 0 or from 1, with a line for each."
        )
    (first, named), *others = fitting.items()
    for index, other in others:
        if label := next((label for label in labels if other[label] != named[label]), None):
            raise UserError(
                f"{path} is ambiguous: the label {label} is {named[label].name} by the column '{headings[first]}', and "
                f"{other[label].name} by '{headings[index]}'. Remove or rename the one that does not hold the labels."
            )
    return named


def codes_among(names: Sequence[str]) -> set[str]:
    """The names that tell a language model nothing, as `n01440764`, `7291` or `class_3`.

    Among names that are mostly words, the butterfly `AN 88` is a name too, unless another class counts on from `AN`.
    """
    found = {name: match for name in names if (match := _CODE.fullmatch(unnumbered(name).lower()))}
    if 2 * len(found) >= len(set(names)):
        return set(found)
    series = Counter(match["letters"] for match in found.values())
    return {
        name
        for name, match in found.items()
        if not match["letters"] or series[match["letters"]] > 1 or len(match["number"]) > _DIGITS_OF_A_NAME
    }


Reading = list[tuple[str, ClassName]]


def _key(label: str) -> str:
    """The folder `007` is the label 7."""
    return str(int(label)) if is_number(label) else label


def _by_key(path: Path, reading: Reading) -> dict[str, ClassName]:
    names: dict[str, ClassName] = {}
    for key, typed in reading:
        name = ClassName(plain_text(typed.name), plain_text(typed.superclass))
        if (earlier := names.setdefault(_key(key), name)) != name:
            raise UserError(f"{path} names {key} twice, as {earlier.name} and as {name.name}. Keep one.")
    return names


def _refuse_table_without_names(path: Path, lines: list[str]) -> None:
    """Read as lines of `label name`, its other columns would become the names."""
    header = find_headings([line for line in lines if line.strip()][:1], HEADINGS, ("label",))
    if header and ("superclass" in header[0] or len(header[1]) > 1):
        raise UserError(
            f"{path} has no column called name beside '{header[0]['label']}'. "
            "Give that heading to the column that holds the names."
        )


def _from_table(path: Path, headings: dict[str, str]) -> Reading:
    rows = [
        {column: cells[name] for column, name in headings.items()} for _, cells in read_rows(path, [*headings.values()])
    ]
    return [
        (plain_label(row["label"]), ClassName(row["name"], row.get("superclass", ""))) for row in rows if row["name"]
    ]


def _from_lines(lines: list[str], labels: Sequence[str]) -> list[Reading]:
    """As `label name`, as `name label`, and by position."""
    lines = [line for line in lines if line.strip(',;|\t "') and not line.startswith("# ")]
    first = (re.fullmatch(r'"?([^\s,;:|"]+)"?[\s,;:|]+"?(.+?)["\s,;]*', line) for line in lines)
    last = (re.fullmatch(r'"?(.+?)"?[\s,;:|]+"?(\d+)["\s,;]*', line) for line in lines)
    keyed = [
        [(plain_label(match[1]), ClassName(match[2])) for match in first if match],
        [(match[2], ClassName(match[1])) for match in last if match],
    ]
    # A file of `label name` lines that lacks a label must not be read by position instead.
    # Numbers far beyond the labels are part of the names, as in `Fiat 500`.
    most = 2 * len(labels)
    if any(len(lines) <= 2 * sum(is_number(key) and int(key) <= most for key, _ in reading) for reading in keyed):
        return keyed
    return [*keyed, _by_position([line.strip('",;') for line in lines], labels)]


def _from_json(path: Path, text: str, labels: Sequence[str]) -> list[Reading]:
    try:
        stored = json.loads(text)
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error
    if isinstance(stored, list) and all(isinstance(name, str) for name in stored):
        return [_by_position(stored, labels)]
    if isinstance(stored, dict) and all(isinstance(name, str) for name in stored.values()):
        return [[(key, ClassName(name)) for key, name in stored.items() if name.strip()]]
    raise UserError(f'{path} must hold a list of names, or a name for each label, as in {{"0": "tench"}}.')


def _by_position(names: list[str], labels: Sequence[str]) -> Reading:
    """Only with exactly one name for each label, since a title or a lost line would shift every name after it."""
    numbers = sorted(int(label) for label in labels if is_number(label))
    if not numbers or numbers[0] not in (0, 1) or numbers[-1] - numbers[0] + 1 != len(names):
        return []
    if numbers[0] == 1 and len(numbers) != len(names):
        return []
    return [(str(number), ClassName(name)) for number, name in enumerate(names, numbers[0]) if name]

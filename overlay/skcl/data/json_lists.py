"""The records of a list in JSON: an object for each image, COCO's annotations, or a label for each path."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from skcl.data.headings import read_lines
from skcl.errors import UserError


def json_records(path: Path) -> tuple[list[tuple[int, dict[str, str]]], str]:
    """Each record with its number, and whether those count lines or entries."""
    lines = read_lines(path)
    filled = [(number, line) for number, line in enumerate(lines, start=1) if line.strip()]
    # pandas and Hugging Face also save one object a line as `.json`.
    if path.suffix.lower() != ".json" or (len(filled) > 1 and all(line.startswith('{"') for _, line in filled[:2])):
        records, unit = [(number, _parsed(path, line, number)) for number, line in filled], "line"
    else:
        records, unit = list(enumerate(_entries(path, _parsed(path, "\n".join(lines), 1)), start=1)), "entry"
    for number, record in records:
        if not isinstance(record, dict):
            raise UserError(f'{path}, {unit} {number} is no object such as {{"file_name": "a.jpg", "label": "cat"}}.')
    return [(number, {key: _cell(value) for key, value in record.items()}) for number, record in records], unit


def _parsed(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {first_line + error.lineno - 1} is not valid JSON: {error.msg}.") from error


def _entries(path: Path, stored: Any) -> list[Any]:
    if isinstance(stored, list):
        return stored
    if isinstance(stored, dict) and "images" in stored:
        try:
            return _coco(stored)
        except (KeyError, TypeError, AttributeError) as error:
            raise UserError(
                f"{path} is not whole as a COCO file ({type(error).__name__}: {error}). It needs images with id and "
                "file_name, annotations with image_id and category_id, and categories with id and name."
            ) from error
    if isinstance(stored, dict) and all(isinstance(label, str | int | float) for label in stored.values()):
        return [{"path": name, "label": label} for name, label in stored.items()]
    raise UserError(f"{path} must hold an object for each image, COCO's annotations, or a label for each path.")


def _coco(stored: dict[str, Any]) -> list[dict[str, Any]]:
    """The label is the category's name, since the files of two splits may number their categories differently."""
    categories = {category["id"]: category for category in stored["categories"]}
    marked: dict[Any, dict[Any, None]] = defaultdict(dict)
    for annotation in stored["annotations"]:
        marked[annotation["image_id"]][annotation["category_id"]] = None
    used = {number: categories[number] for numbers in marked.values() for number in numbers}
    uses = Counter(category["name"] for category in used.values())
    names = {key: one["name"] + (f" ({key})" if uses[one["name"]] > 1 else "") for key, one in used.items()}
    # Labelling tools put every category under one supercategory, which says nothing.
    has_levels = len({category.get("supercategory") for category in used.values()}) > 1
    entries = []
    for image in stored["images"]:
        numbers = list(marked[image["id"]])
        entry = {"file_name": image["file_name"], **image, "label": [names[number] for number in numbers]}
        entries.append(
            entry | ({"superclass": used[numbers[0]].get("supercategory")} if has_levels and numbers else {})
        )
    return entries


def _cell(value: Any) -> str:
    """A list of one is that one. A longer list stays in its brackets, by which it is known as several labels."""
    if isinstance(value, list) and len(value) < 2:
        return _cell(value[0]) if value else ""
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

"""Splits of `skcl.Data` that are tables in memory: a DataFrame, a Hugging Face data set or a dict of columns."""

from collections.abc import Mapping
from typing import Any

from skcl.data.columns import LabelTable, by_column, choose_columns, column_choices, groups_of, labels_of, roles_of
from skcl.data.headings import is_number
from skcl.errors import UserError, listing

Groups = dict[str, list[tuple[str, ...]]]


def from_tables(given: Mapping[str, Any], column: Any) -> tuple[dict[str, Any], Groups]:
    """`given` with each table as a pair (images, labels), and the groups that the tables name."""
    asked, pairs = by_column(column_choices(column)), dict(given)
    groups: Groups = {}
    tables = {role: split for role, split in given.items() if _headings(split) is not None}
    if asked and not tables:
        raise UserError("column names the columns of a table, and the splits are pairs of images and labels.")
    for index, (role, split) in enumerate(tables.items()):
        table, images = _as_text(role, split, asked.get("path"))
        columns = choose_columns(table, asked | {"path": table.images[0]}, is_first=not index)
        labels: list[Any] = labels_of(table, columns.labels)
        labels = list(map(int, labels)) if all(map(is_number, labels)) else labels
        roles = roles_of(table, columns.split) if columns.split else [role] * len(labels)
        together = groups_of(table, columns.groups)
        # A split column in the training table serves the splits that are not given.
        others = [other for other in given if role == "train" and given[other] is None and other in roles]
        for own in (role, *others):
            rows = [row for row, found in enumerate(roles) if found == own]
            pairs[own] = [images[row] for row in rows], [labels[row] for row in rows]
            groups[own] = [together[row] for row in rows]
    return pairs, groups


def _headings(split: Any) -> Any:
    return (
        list(split) if isinstance(split, Mapping) else getattr(split, "column_names", getattr(split, "columns", None))
    )


def _as_text(role: str, split: Any, chosen: str | None) -> tuple[LabelTable, list[Any]]:
    """The table's plain values, and its images."""
    columns = {str(heading): list(split[heading]) for heading in _headings(split)}
    lengths = set(map(len, columns.values()))
    if len(lengths) != 1 or not (count := lengths.pop()):
        raise UserError(f"The columns of {role} are empty or differ in length. Give each a value for every image.")
    pictures = [
        heading
        for heading, cells in columns.items()
        if getattr(cells[0], "ndim", 0) > 1 or hasattr(cells[0], "getbands")
    ]
    if len(found := [heading for heading in pictures if chosen in (None, heading)]) != 1:
        raise UserError(
            f"One column of {role} must hold the images, as arrays or PIL images. These do: "
            f"{listing(pictures) or 'none'}. column={{'path': HEADING}} chooses among several. For image files, pass "
            "their folder in place of skcl.Data, and the table's file as train_list."
        )
    cells = {
        heading: ["" if heading in pictures else _text(cell) for cell in values]
        for heading, values in columns.items()
        if heading not in pictures or heading in found
    }
    return LabelTable(f"The table of {role}", cells, list(range(count)), unit="row", images=found), columns[found[0]]


def _text(cell: Any) -> str:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, str):
        return cell
    return "" if cell is None or str(cell) in ("nan", "<NA>") else str(cell)

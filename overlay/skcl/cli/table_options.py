"""The options that say how to read a CSV file of results, which `compare` and `report` share."""

from collections.abc import Sequence
from typing import Annotated

from tyro.conf import UseAppendAction, arg

from skcl.comparison.score_columns import parse_columns
from skcl.comparison.score_table import TableOptions, Unit

ColumnOption = Annotated[tuple[str, ...], UseAppendAction, arg(metavar="OURS=THEIRS")]


def table_options(columns: Sequence[str], unit: Unit | None) -> TableOptions:
    return TableOptions(parse_columns(columns), unit)

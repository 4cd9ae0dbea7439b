"""The options that say how to read a CSV file of results, which `compare` and `report` share."""

from typing import Annotated

from tyro.conf import UseAppendAction, arg

ColumnOption = Annotated[tuple[str, ...], UseAppendAction, arg(metavar="OURS=THEIRS")]

"""What a list of images says, whatever its format."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Row:
    """`role` is the split that a table's own column gives the row. `groups` has its patient, lesion and so on."""

    line: int
    path: str
    label: str
    superclass: str = ""
    role: str | None = None
    groups: tuple[str, ...] = ()


@dataclass
class ImageList:
    """`unit` is what a row's `line` counts. `synonyms` has what each other column of classes calls each label."""

    path: Path
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    unit: str = "line"
    synonyms: dict[str, dict[str, str]] = field(default_factory=dict)

    def rows_for(self, role: str) -> list[Row]:
        return [row for row in self.rows if row.role in (role, None)]

"""What a user asks for, before anything is checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skcl.data.spec import DataSpec


@dataclass(frozen=True)
class Request:
    """A run's four choices: a method (`variant`, or FILE.py:CLASS), a recipe, data and a backbone.

    `changes` are the user's, to the settings and the method's options; their values may be text. The subset seed
    of `data` is a setting too, so it is not read from there.
    """

    engine: str
    variant: str
    epochs: int | None
    recipe: str | None = None
    data: DataSpec = field(default_factory=DataSpec)
    backbone: str | None = None
    graph: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    name: str | None = None
    out: Path = Path("runs")

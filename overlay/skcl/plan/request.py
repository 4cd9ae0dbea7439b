"""What a user asks for, before anything is checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skcl.data.spec import DataSpec

if TYPE_CHECKING:
    from skcl.methods.base import Method


@dataclass(frozen=True)
class Request:
    """A run's four choices: a method, a recipe, data and a backbone.

    `variant` is a variant's name, FILE.py:CLASS, or a class. `changes` are the user's, to the settings and the method's
    options, and their values may be text. The subset seed is one of those, so it is not read from `data`.
    `trials` is the number of tuning trials that chose the changes that are named in `tuned`.
    """

    engine: str
    variant: "str | type[Method]"
    epochs: int | None
    recipe: str | None = None
    data: DataSpec = field(default_factory=DataSpec)
    backbone: str | None = None
    graph: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    name: str | None = None
    out: Path = Path("runs")
    trials: int = 0
    tuned: tuple[str, ...] = ()

"""A study: which runs to make, as a TOML file says it."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from skcl.data.spec import DataSpec
from skcl.errors import UserError, listing, unknown
from skcl.plan.request import Request
from skcl.recipes import RECIPES, recipe_for
from skcl.sweep.study_file import READING, Range, checked_keys

SHIPPED = Path(__file__).with_name("studies")
_CHANGES = ("set", "grid", "range")


@dataclass(frozen=True)
class RunsBlock:
    """The fields are the file's keys, but for the last two.

    `reading` gathers the keys that are other fields of `DataSpec`. `fixes_seeds` says that the seeds are the file's.
    """

    variants: tuple[str, ...]
    epochs: tuple[int | None, ...] = (None,)
    seeds: tuple[int, ...] = (0, 1, 2)
    data: tuple[str, ...] = ("cifar100-lt",)
    imbalance: tuple[float | None, ...] = (None,)
    engine: str = "native"
    recipe: str | None = None
    backbone: str | None = None
    graph: str | None = None
    name: str | None = None
    set: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    range: Mapping[str, Range] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    fixes_seeds: bool = False

    @property
    def axes(self) -> tuple[tuple[Any, ...], ...]:
        return self.data, self.imbalance, self.epochs, self.variants

    def requests(self, out: Path) -> Iterator[Request]:
        """One for every combination of the `axes`. The grid and the ranges are not yet in their changes."""
        for data, imbalance, epochs, variant in product(*self.axes):
            yield Request(
                engine=self.engine,
                variant=variant,
                epochs=epochs,
                recipe=self.recipe,
                data=DataSpec(data, imbalance, **self.reading),
                backbone=self.backbone,
                graph=self.graph,
                changes=self.set,
                name=self.name,
                out=out,
            )


@dataclass(frozen=True)
class Study:
    """With `paper`, its report sets the paper's own results beside it. The fields after that are for tuning."""

    name: str
    description: str
    blocks: tuple[RunsBlock, ...]
    shipped: bool
    paper: bool = False
    trials: int | None = None
    trial_seeds: tuple[int, ...] = ()
    metric: str | None = None

    @property
    def is_for_tuning(self) -> bool:
        return bool(self.trials or self.trial_seeds or self.metric or any(block.range for block in self.blocks))

    @property
    def fixes_seeds(self) -> bool:
        return all(block.fixes_seeds for block in self.blocks)


def shipped_studies() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def find_study(given: str | os.PathLike[str] | Mapping[str, Any]) -> Study:
    """A study file, a shipped study by name, or a dict with a file's keys."""
    if isinstance(given, Mapping):
        return _study("study", dict(given), shipped=False)
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"A study is a TOML file, or a dict with such a file's keys; got {type(given).__name__}.")
    path = Path(given).expanduser()
    if path.is_file():
        return _read(path)
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no study file {path}. The shipped studies are: {listing(shipped_studies())}.")
    return _shipped(os.fspath(given))


def _shipped(name: str) -> Study:
    if name.lower() not in shipped_studies():
        raise unknown("study", name, shipped_studies())
    return _read(SHIPPED / f"{name.lower()}.toml")


def _read(path: Path) -> Study:
    try:
        return _study(path.stem, tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent == SHIPPED)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not text in UTF-8. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f'{path} is not TOML: {error}. A line is key = "text", key = 300 or key = ["a", "b"], with plain quotes.'
        ) from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _study(name: str, table: dict[str, Any], shipped: bool) -> Study:
    top = checked_keys(table)
    shared = top.given()
    blocks = [block for included in top.include for block in _shipped(included).blocks]
    if top.runs:
        blocks += [_block(shared, own.given()) for own in top.runs]
    elif shared or not blocks:
        blocks.append(_block(shared, {}))
    return Study(name, top.description, tuple(blocks), shipped, top.paper, top.trials, top.trial_seeds, top.metric)


def _block(shared: dict[str, Any], own: dict[str, Any]) -> RunsBlock:
    values = shared | own
    # A block's word on a setting stands, whether the top of the file fixes that setting or varies it.
    taken = {key for part in _CHANGES for key in own.get(part, ())}
    for part in _CHANGES:
        inherited = {key: value for key, value in shared.get(part, {}).items() if key not in taken}
        values[part] = inherited | own.get(part, {})
    recipe = RECIPES.get(recipe_for(values.get("recipe"), values.get("backbone")) or "")
    for key, example in (("variants", '["bcl", "skcl"]'), ("epochs", "300")):
        if key not in values and not (key == "epochs" and recipe and recipe.epochs):
            raise UserError(f"It does not give {key}. Add a line such as {key} = {example}.")
    for first, second in (("set", "grid"), ("set", "range"), ("grid", "range")):
        if both := sorted(values[first].keys() & values[second].keys()):
            raise UserError(f"{listing(both)} stands under both [{first}] and [{second}]. Keep one.")
    reading = {key: values.pop(key) for key in READING if key in values}
    block = RunsBlock(**values, reading=reading, fixes_seeds="seeds" in values)
    if block.name is not None and len(block.variants) > 1:
        raise UserError(f"name = '{block.name}' can name only one variant. Give that one a [[runs]] block of its own.")
    return block

"""Reading a study: a TOML file that says which runs to make."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skcl.data.spec import DataSpec
from skcl.errors import UserError, listing, unknown
from skcl.recipes import RECIPES, recipe_for
from skcl.settings import ABOUT, Settings

STUDY_FORMAT = 1
SHIPPED = Path(__file__).with_name("studies")


@dataclass(frozen=True)
class Block:
    """One run for every combination of the tuples and of the grid's values.

    The fields are the file's keys, but for `reading`, which gathers those that are other fields of `DataSpec`.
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
    reading: Mapping[str, Any] = field(default_factory=dict)

    def spec(self, source: str, imbalance: float | None = None) -> DataSpec:
        return DataSpec(source, imbalance, **self.reading)


@dataclass(frozen=True)
class Study:
    """With `paper`, its report sets the paper's own results beside it."""

    name: str
    description: str
    blocks: tuple[Block, ...]
    shipped: bool
    paper: bool = False


_TEXT, _WHOLE, _NUMBER = ((str,), "text in quotes"), ((int,), "a whole number"), ((int, float), "a number")
_LISTS = {"variants": _TEXT, "epochs": _WHOLE, "seeds": _WHOLE, "data": _TEXT, "imbalance": _NUMBER}
READING = {
    **dict.fromkeys(("train_list", "test_list", "val_list", "class_names", "classes", "subfolder", "layout"), _TEXT),
    "column": ((dict, list, str), 'a table, such as {label = "diagnosis"}'),
    **dict.fromkeys(("image_size", "max_per_class", "pixel_max"), _WHOLE),
    "val_share": _NUMBER,
}
_SINGLES = dict.fromkeys(("engine", "recipe", "backbone", "graph", "name"), _TEXT) | READING
_BLOCK_KEYS = (*_LISTS, *_SINGLES, "set", "grid")
_STUDY_KEYS = ("format", "description", "paper", "include", "runs")


def shipped_studies() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def find_study(name_or_path: str) -> Study:
    """A study file, or a shipped study by name."""
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return _read(path)
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no study file {path}. The shipped studies are: {listing(shipped_studies())}.")
    return _shipped(name_or_path)


def _shipped(name: str) -> Study:
    if name.lower() not in shipped_studies():
        raise unknown("study", name, shipped_studies())
    return _read(SHIPPED / f"{name.lower()}.toml")


def _read(path: Path) -> Study:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        blocks, paper = _blocks(table), _single("paper", table.get("paper", False), ((bool,), "true or false"))
        return Study(path.stem, str(table.get("description", "")), blocks, path.parent == SHIPPED, paper)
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


def _blocks(table: dict[str, Any]) -> tuple[Block, ...]:
    if _single("format", table.get("format", STUDY_FORMAT), _WHOLE) > STUDY_FORMAT:
        raise UserError(f"It is in study format {table['format']}, from a newer skcl. Upgrade skcl.")
    shared = _values(table, others=_STUDY_KEYS)
    names = _several("include", table["include"], _TEXT) if "include" in table else ()
    blocks = [block for name in names for block in _shipped(name).blocks]
    if "runs" in table:
        blocks += [_block(shared, _values(own)) for own in _several("runs", table["runs"], ((dict,), "[[runs]]"))]
    elif shared or not blocks:
        blocks.append(_block(shared, {}))
    return tuple(blocks)


def _block(shared: dict[str, Any], own: dict[str, Any]) -> Block:
    values = shared | own
    # A block's word on a setting stands, whether the top of the file fixes that setting or varies it.
    taken = own.get("set", {}) | own.get("grid", {})
    for part in ("set", "grid"):
        inherited = {key: value for key, value in shared.get(part, {}).items() if key not in taken}
        values[part] = inherited | own.get(part, {})
    recipe = RECIPES.get(recipe_for(values.get("recipe"), values.get("backbone")) or "")
    for key, example in (("variants", '["bcl", "skcl"]'), ("epochs", "300")):
        if key not in values and not (key == "epochs" and recipe and recipe.epochs):
            raise UserError(f"It does not give {key}. Add a line such as {key} = {example}.")
    reading = {key: values.pop(key) for key in READING if key in values}
    block = Block(**values, reading=reading)
    if both := sorted(block.set.keys() & block.grid.keys()):
        raise UserError(f"{listing(both)} stands under both [set] and [grid]. Keep one.")
    if block.name is not None and len(block.variants) > 1:
        raise UserError(f"name = '{block.name}' can name only one variant. Give that one a [[runs]] block of its own.")
    return block


def _values(table: dict[str, Any], others: tuple[str, ...] = ()) -> dict[str, Any]:
    """The checked values of a block's keys. `others` may stand beside them."""
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key in _LISTS:
            values[key] = _several(key, value, _LISTS[key])
        elif key in _SINGLES:
            values[key] = _single(key, value, _SINGLES[key])
        elif key in ("set", "grid"):
            values[key] = _settings(key, _single(key, value, ((dict,), f"a table, [{key}]")))
        elif key in ABOUT:
            raise UserError(f"{key} is a setting. Put it under [set], or a list of its values under [grid].")
        elif key not in others:
            raise unknown("key", key, (*others, *_BLOCK_KEYS))
    return values


def _settings(part: str, table: dict[str, Any]) -> dict[str, Any]:
    if misplaced := [key for key in table if key in _BLOCK_KEYS + _STUDY_KEYS]:
        raise UserError(f"{misplaced[0]} is not a setting. Move it above [{part}].")
    if part == "grid":
        return {key: tuple(_parsed(key, one) for one in _as_list(key, value)) for key, value in table.items()}
    for key, value in table.items():
        if isinstance(value, list) and key in ABOUT and not isinstance(getattr(Settings(), key), tuple):
            raise UserError(f"{key} has several values. Put it under [grid], not [set].")
    return {key: _parsed(key, value) for key, value in table.items()}


def _parsed(key: str, value: Any) -> Any:
    """A key that is no setting may be a method's own option, which the plan checks."""
    return Settings.parse(key, value) if key in ABOUT else value


def _as_list(key: str, value: Any) -> list[Any]:
    if value == []:
        raise UserError(f"{key} is an empty list, which would give no run. Fill it or remove it.")
    return value if isinstance(value, list) else [value]


def _several(key: str, value: Any, kind: tuple[tuple[type, ...], str]) -> tuple[Any, ...]:
    types, words = kind
    return tuple(_single(key, one, (types, f"{words}, or a list of such")) for one in _as_list(key, value))


def _single(key: str, value: Any, kind: tuple[tuple[type, ...], str]) -> Any:
    types, words = kind
    # Not isinstance, for which true is a whole number.
    if type(value) not in types:
        raise UserError(f"{key} must be {words}; got {value!r}.")
    return value

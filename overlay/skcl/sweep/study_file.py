"""The keys of a study file, and what is said when one is wrong."""

import os
from dataclasses import fields
from typing import Annotated, Any, Self, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model, model_validator

from skcl.data.columns import column_choices
from skcl.data.spec import INTERNAL_FIELDS, DataSpec
from skcl.errors import UserError, unknown
from skcl.settings import ABOUT, Settings

STUDY_FORMAT = 1
# The data options that have one value in a block. The subset seed is a setting.
_APART = ("source", "imbalance", "subset_seed", "for_trials", *INTERNAL_FIELDS)
READING = tuple(field.name for field in fields(DataSpec) if field.name not in _APART)

_OneOrMore = BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else (value,))
_Filled = Field(min_length=1)
_EXPECTED = {
    "string_type": "must be text in quotes",
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "bool_type": "must be true or false",
    "dict_type": "must be a table",
    "model_type": "must be a table",
}
_RANGE_EXAMPLE = "A range is written { low = 0.01, high = 1, log = true }."


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")


class Range(_Table):
    """The values from `low` to `high`. With `log`, trials are spread evenly over their logarithms."""

    low: float = Field(allow_inf_nan=False)
    high: float = Field(allow_inf_nan=False)
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise ValueError("needs a low that is below its high")
        if self.log and self.low <= 0:
            raise ValueError("needs a low above 0, since it has log = true")
        return self


_HINTS = get_type_hints(DataSpec)
_DataKeys: Any = create_model(  # type: ignore[call-overload]
    "_DataKeys", __base__=_Table, **{name: (_HINTS[name], getattr(DataSpec, name)) for name in READING}
)


class BlockKeys(_DataKeys):
    """What a `[[runs]]` block may say. Only the keys that it gives count, so the defaults here mean nothing."""

    variants: Annotated[tuple[str, ...], _Filled, _OneOrMore] = ()
    epochs: Annotated[tuple[int, ...], _Filled, _OneOrMore] = ()
    seeds: Annotated[tuple[int, ...], _Filled, _OneOrMore] = ()
    data: Annotated[tuple[str, ...], _Filled, _OneOrMore] = ()
    imbalance: Annotated[tuple[float, ...], _Filled, _OneOrMore] = ()
    column: Annotated[tuple[str, ...], BeforeValidator(column_choices)] = ()
    engine: str = ""
    recipe: str = ""
    backbone: str = ""
    graph: str = ""
    name: str = ""
    set: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Annotated[tuple[Any, ...], _Filled, _OneOrMore]] = Field(default_factory=dict)
    range: dict[str, Range] = Field(default_factory=dict)

    def given(self) -> dict[str, Any]:
        """The block's keys that the file gives, with each setting's value in its own type."""
        values = {key: getattr(self, key) for key in BlockKeys.model_fields if key in self.model_fields_set}
        for part in ("set", "grid", "range"):
            if misplaced := [key for key in values.get(part, ()) if key in StudyKeys.model_fields]:
                raise UserError(f"{misplaced[0]} is not a setting. Move it above [{part}].")
        for key, value in self.set.items():
            if isinstance(value, list) and key in ABOUT and not isinstance(getattr(Settings(), key), tuple):
                raise UserError(f"{key} has several values. Put it under [grid], not [set].")
        for key, several in self.grid.items():
            if key in ABOUT and isinstance(several[0], dict):
                raise UserError(f"{key} under [grid] takes a list of values. Put a range under [range].")
        parsed = {
            "set": {key: _parsed(key, value) for key, value in self.set.items()},
            "grid": {key: tuple(_parsed(key, one) for one in several) for key, several in self.grid.items()},
        }
        return {key: parsed.get(key, value) for key, value in values.items()}


class StudyKeys(BlockKeys):
    """The top of the file."""

    format: int = STUDY_FORMAT
    description: Annotated[str, BeforeValidator(str)] = ""
    paper: bool = False
    include: Annotated[tuple[str, ...], _Filled, _OneOrMore] = ()
    runs: Annotated[tuple[BlockKeys, ...], _Filled, _OneOrMore] = ()
    trials: int | None = Field(None, ge=2)
    trial_seeds: Annotated[tuple[int, ...], _Filled, _OneOrMore] = ()
    metric: str | None = None


def checked_keys(table: dict[str, Any]) -> StudyKeys:
    if isinstance(version := table.get("format"), int) and version > STUDY_FORMAT:
        raise UserError(f"It is in study format {version}, from a newer skcl. Upgrade skcl.")
    try:
        return StudyKeys.model_validate(_plain(table))
    except ValidationError as error:
        fault = error.errors()[0]
        path = list(fault["loc"])
        in_block = path[0] == "runs" and len(path) > 2
        message = _explained(fault, [part for part in path[2 * in_block :] if isinstance(part, str)], in_block)
        raise UserError(f"In [[runs]] block {int(path[1]) + 1}: {message}" if in_block else message) from error


def _plain(value: Any) -> Any:
    """What Python gives, as TOML would."""
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(one) for one in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist() if hasattr(value, "tolist") else value


def _explained(fault: Any, keys: list[str], in_block: bool) -> str:
    key, kind = ".".join(keys), fault["type"]
    if kind == "extra_forbidden" and len(keys) == 1:
        if key in ABOUT:
            return f"{key} is a setting. Put it under [set], or a list of its values under [grid]."
        if key in StudyKeys.model_fields:
            return f"{key} holds for the whole study. Move it to the top of the file."
        return str(unknown("key", key, (BlockKeys if in_block else StudyKeys).model_fields))
    if kind == "too_short":
        return f"{key} is an empty list, which would give no run. Fill it or remove it."
    if kind == "value_error":
        return f"{key} {fault['ctx']['error']}."
    said = {"missing": "is missing", "extra_forbidden": "is not known"}.get(kind)
    said = said or f"{_EXPECTED.get(kind, fault['msg'].replace('Input should', 'must'))}; got {fault['input']!r}"
    return f"{key} {said}." + f" {_RANGE_EXAMPLE}" * (keys[0] == "range")


def _parsed(key: str, value: Any) -> Any:
    """A key that is no setting may be a method's own option, which the plan checks."""
    return Settings.parse(key, value) if key in ABOUT else value

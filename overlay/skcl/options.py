"""How a setting is declared, and how its value is read from text. `Settings` and each method's options build on it."""

import contextlib
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from skcl.errors import UserError, unknown

LARGEST = 2**32 - 1
Count = Annotated[int, Field(ge=0, le=LARGEST)]
Size = Annotated[int, Field(gt=0, le=LARGEST)]
Weight = Annotated[float, Field(ge=0, le=LARGEST)]
Positive = Annotated[float, Field(gt=0, le=LARGEST)]
Share = Annotated[float, Field(ge=0, le=1)]


class Options(BaseModel):
    """Named values that `--set` and a study's grid reach. Declare each as a pydantic field, with a default::

    class Options(skcl.Options):
        gamma: float = Field(2.0, ge=0, description="How strongly easy images are discounted")
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, key: str, value: Any) -> Any:
        """`value`, or its text, as the type of the field `key`."""
        if key not in cls.model_fields:
            raise unknown("setting", key, cls.model_fields)
        kind = cls.model_fields[key].annotation
        try:
            return _adapter(cls, key).validate_python(_as_typed(value, kind))
        except ValidationError as error:
            if get_origin(kind) is Literal:
                raise unknown(key, str(value), map(str, get_args(kind))) from error
            raise UserError(f"{key} {_requirement(cls, key, error)}; got '{value}'.") from error

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """From those of `values` that are its fields, and the defaults of the others."""
        return cls().changed({key: value for key, value in values.items() if key in cls.model_fields})

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, whose values may be text. Refuses unknown keys and values out of range."""
        try:
            return self.model_validate(vars(self) | {key: self.parse(key, value) for key, value in changes.items()})
        except ValidationError as error:
            raise UserError(f"These options do not go together: {error.errors()[0]['msg']}.") from error


@cache
def joined(first: type[Options], second: type[Options]) -> type[Options]:
    """The model that has the fields of both."""
    if issubclass(first, second):
        return first
    if issubclass(second, first):
        return second
    return type(first.__name__, (first, second), {"__module__": first.__module__})


def split_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` texts. The values are checked once the method, and so its options, are known."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as graph_weight=0.25; got '{assignment}'.")
        changes[key.strip().lower().replace("-", "_")] = value.strip()
    return changes


@cache
def _adapter(model: type[Options], key: str) -> TypeAdapter[Any]:
    field = model.model_fields[key]
    kind: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _as_typed(value: Any, kind: Any) -> Any:
    """What people type and pydantic does not read: `20/255`, `1e3` for a count, `Cosine`, `0.5,0.75`."""
    if get_origin(kind) is Literal:
        return next((choice for choice in get_args(kind) if str(choice).lower() == str(value).lower()), value)
    if get_origin(kind) is tuple:
        parts = value if isinstance(value, list | tuple) else str(value).strip("[]()").replace(",", " ").split()
        return tuple(_as_typed(part, float if isinstance(part, str) else None) for part in parts)
    if kind in (int, float):
        with contextlib.suppress(ValueError, ZeroDivisionError, OverflowError):
            return float(Fraction(str(value)))
    return str(value) if kind in (str, int, float) else value


def _requirement(model: type[Options], key: str, error: ValidationError) -> str:
    field, fault = model.model_fields[key], error.errors()[0]
    if field.annotation is bool:
        return "must be true or false"
    if field.annotation not in (int, float):
        return fault["msg"].replace("Input should", "must")
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("gt", "ge", "le") if hasattr(rule, name)
    }
    words = {"gt": " above {:,}", "ge": " of {:,} or more", "le": " up to {:,}"}
    if limits.get("le") == LARGEST and fault["type"] != "less_than_equal":
        del limits["le"]
    if limits.keys() == {"ge", "le"}:
        words = {"ge": " from {:,}", "le": " to {:,}"}
    bounds = "".join(text.format(limits[name]) for name, text in words.items() if name in limits)
    if fault["type"] in ("less_than", "multiple_of"):
        return fault["msg"].replace("Input should", "must")
    return f"must be a {'whole ' * (field.annotation is int)}number{bounds}"

"""Write the tables of docs/settings.md from the declarations: python scripts/settings_tables.py"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from skcl.methods.lookup import built_in
from skcl.methods.variants import VARIANTS
from skcl.options import Options
from skcl.recipes import RECIPES
from skcl.settings import ABOUT, Settings

PAGE = Path(__file__).parents[1] / "docs/settings.md"
READERS = {
    "": "all",
    "adjustment": "`la`, `proco`, BCL",
    "contrast": "`proco`, BCL",
    "bcl": "BCL",
    "cutmix": "ConCutMix",
    "skcl": "SKCL",
}


def rewritten(page: str) -> str:
    """Each table follows a comment that names it."""
    return re.sub(r"(<!-- (\w+) -->\n\n)(?:\|.*\n)*", lambda match: match[1] + _table(match[2]), page)


def _table(name: str) -> str:
    heading, *rows = {"recipes": _recipes, "options": _options}.get(name, lambda: _settings(name))()
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def _settings(kind: str) -> Iterator[list[str]]:
    yield ["Setting", "Default", *["Read by"] * (kind == "method"), "Meaning"]
    for key, about in ABOUT.items():
        if about.kind == kind:
            field = Settings.model_fields[key]
            meaning = about.text + ". Native only" * about.native_only
            yield [f"`{key}`", _default(field), *[READERS[about.part]] * (kind == "method"), meaning]


def _recipes() -> Iterator[list[str]]:
    yield ["Recipe", "What it is", "Changes"]
    for name, recipe in RECIPES.items():
        usual = Settings().changed(recipe.changes)
        changes = [f"`{key}={_text(value)}`" for key, value in usual if value != getattr(Settings(), key)]
        yield [f"`{name}`", recipe.meaning, " ".join(changes)]


def _options() -> Iterator[list[str]]:
    yield ["Variant", "Option", "Default", "Meaning"]
    for variant in VARIANTS:
        options: type[Options] = built_in(variant.method).kind.Options
        for key, field in options.model_fields.items():
            yield [f"`{variant.name}`", f"`{key}`", _default(field), str(field.description)]


def _default(field: FieldInfo) -> str:
    if get_origin(field.annotation) is not Literal:
        return _text(field.default)
    others = [f"`{choice}`" for choice in get_args(field.annotation) if choice != field.default]
    return f"`{field.default}`, or {', '.join(others)}"


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value).lower()


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")

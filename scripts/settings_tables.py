"""Write the tables of docs/settings.md from the declarations: python scripts/settings_tables.py"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from skcl import BCL, SKCL, ConCutMix
from skcl.methods.lookup import built_in
from skcl.methods.variants import PAPER_METHOD, POSTHOC_METHODS, VARIANTS
from skcl.options import joined
from skcl.recipes import RECIPES
from skcl.settings import ABOUT, Settings

PAGE = Path(__file__).parents[1] / "docs/settings.md"
BASELINES = [row for row in VARIANTS if row.method != PAPER_METHOD]


def rewritten(page: str) -> str:
    """Each table follows a comment that names it."""
    return re.sub(r"(<!-- (\w+) -->\n\n)(?:\|.*\n)*", lambda match: match[1] + _table(match[2]), page)


def _table(name: str) -> str:
    heading, *rows = {"recipes": _recipes, "options": _options, "papers": _papers}.get(name, lambda: _settings(name))()
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def _settings(kind: str) -> Iterator[list[str]]:
    yield ["Setting", "Default", *["Read by"] * (kind == "method"), "Meaning"]
    for key, about in ABOUT.items():
        if about.kind == kind:
            field = Settings.model_fields[key]
            meaning = about.text + ". Native only" * about.native_only
            yield [f"`{key}`", _default(field), *[_readers(key)] * (kind == "method"), meaning]


def _readers(key: str) -> str:
    others = [f"`{row.name}`" for row in BASELINES if key in (built_in(row.method).kind.reads or ())]
    return ", ".join(["the paper's", *others]) if ABOUT[key].optional else "all"


def _recipes() -> Iterator[list[str]]:
    yield ["Recipe", "What it is", "Changes"]
    every = joined(Settings, SKCL.Options)()
    for name, recipe in RECIPES.items():
        usual = dict(every.changed(recipe.changes))
        keys = [key for key in (*ABOUT, *SKCL.Options.model_fields) if usual[key] != getattr(every, key)]
        yield [f"`{name}`", recipe.meaning, " ".join(f"`{key}={_text(usual[key])}`" for key in keys)]


def _papers() -> Iterator[list[str]]:
    yield ["Method", "Option", "Default", "Meaning"]
    for kind in (BCL, ConCutMix, SKCL):
        for key, field in kind.Options.model_fields.items():
            if key not in kind.__base__.Options.model_fields:
                yield [kind.__name__, f"`{key}`", _default(field), str(field.description)]


def _options() -> Iterator[list[str]]:
    yield ["Variant", "Option", "Default", "Meaning"]
    variants = defaultdict(list)
    for name, method in ({row.name: row.method for row in BASELINES} | POSTHOC_METHODS).items():
        for key, field in built_in(method).kind.Options.model_fields.items():
            variants[f"`{key}`", _default(field), str(field.description)].append(f"`{name}`")
    for option, names in variants.items():
        yield [", ".join(names), *option]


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

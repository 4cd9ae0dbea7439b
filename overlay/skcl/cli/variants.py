"""`skcl variants`."""

from collections.abc import Mapping
from typing import Any

from skcl.cli.console import print_table, say
from skcl.methods.variants import VARIANTS
from skcl.recipes import RECIPES


def run() -> None:
    """List the recipes and the variants, and the settings that each changes."""
    for name, recipe in RECIPES.items():
        say(f"Recipe {name}, {recipe.meaning}: {_assignments(recipe.changes) or 'the default settings'}")
        rows = [
            (row.name, " and ".join(row.engines), row.meaning, _assignments({**row.changes, **row.in_own_recipe}))
            for row in VARIANTS
            if row.recipe == name
        ]
        if rows:
            print_table(("variant", "engines", "meaning", "changes"), rows, text_columns=4)
        say()
    say("A variant stands under the recipe that it takes by default. --recipe gives it any other.")


def _assignments(changes: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={str(value).lower()}" for key, value in changes.items())

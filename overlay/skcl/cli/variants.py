"""`skcl variants`."""

from collections.abc import Mapping
from typing import Any

from skcl.cli.console import print_table, say
from skcl.recipes import RECIPES, VARIANTS


def run() -> None:
    """List the variants, and the settings that each changes."""
    for recipe, changes in RECIPES.items():
        say(f"Recipe {recipe}: {_assignments(changes) or 'the default settings'}")
        rows = [
            (row.name, " and ".join(row.engines), row.meaning, _assignments(row.changes))
            for row in VARIANTS
            if row.recipe == recipe
        ]
        print_table(("variant", "engines", "meaning", "changes"), rows, text_columns=4)
        say()


def _assignments(changes: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={str(value).lower()}" for key, value in changes.items())

"""Class names. Graphs, data and predictions meet by name, never by position."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def name_key(name: str) -> str:
    """The form in which names are compared: `Maple Tree`, `maple-tree` and `maple_tree` are one class."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_-]+", " ", folded).strip()


def doubled(names: Iterable[str]) -> list[str]:
    """Each group of names that mean one class, as `Maple Tree = maple_tree`."""
    spellings = defaultdict(list)
    for name in names:
        spellings[name_key(name)].append(name)
    return [" = ".join(group) for group in spellings.values() if len(group) > 1]

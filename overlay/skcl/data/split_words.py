"""The words by which a folder's name or a table's cell stands for a split."""

import re

from skcl.names import name_key

# The words for each split, in order of preference.
SPLIT_WORDS = {
    "train": ("train", "training"),
    "test": ("test", "testing"),
    "validation": ("val", "valid", "validation"),
}


def split_role(text: str) -> str | None:
    """The split that a cell or a name such as `valid` or `test_images` stands for."""
    named = split_word(text)
    return next((role for role, words in SPLIT_WORDS.items() if named and named[0] in words), None)


def split_word(name: str) -> tuple[str, str] | None:
    """The word for a split in a name, and the rest of the name."""
    known = [word for words in SPLIT_WORDS.values() for word in words]
    if name_key(name) in known:
        return name_key(name), ""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    word = next((word for word in words if word in known), None)
    return (word, " ".join("*" if other == word else other for other in words)) if word else None

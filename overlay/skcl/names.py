"""Class names. Graphs, data and predictions meet by name, never by position."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

# Several matrices are classes × classes; at this limit each takes 1.6 GB.
MAX_CLASSES = 20_000
_NUMBERING = re.compile(r"^(?:\d+|n\d{8})[\s._-]+(?=[^\W\d_])")


def name_key(name: str) -> str:
    """The loose form of a name. Fingerprints and the order of classes rest on it, so it never changes."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_-]+", " ", folded).strip()


def spelling_key(name: str) -> str:
    """`Maple Tree`, `maple-tree` and `maple_tree` are one name. `A`, `A-` and `a` are three, and `1` and `-1` two."""
    text = unicodedata.normalize("NFKC", name).strip()
    return re.sub(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])", " ", text.casefold() if len(text) > 1 else text)


def unnumbered(name: str) -> str:
    """Without the number or WordNet code before it, as in CUB's `014.Indigo_Bunting`."""
    return _NUMBERING.sub("", name)


def doubled(names: Iterable[str]) -> list[str]:
    """Each group of spellings of one name, as `Maple Tree = maple_tree`."""
    return [" = ".join(group) for group in _grouped(names, spelling_key).values() if len(group) > 1]


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, str]:
    """Each wanted name that has an unambiguous match among `offered`, with that match.

    An exact match comes first, then another spelling, then looser forms: `014.Indigo_Bunting` finds `Indigo Bunting`.
    Two wanted names share a match only if they are spellings of one name.
    """
    known = dict.fromkeys(offered)
    spellings = _grouped(known, spelling_key)
    matches = {name: name for name in wanted if name in known}
    for name in wanted:
        if name not in matches and len(found := spellings.get(spelling_key(name), [])) == 1:
            matches[name] = found[0]

    def bare(name: str) -> str:
        return name_key(unnumbered(name))

    # A number is dropped on one side at a time, so that `3 stars` never finds `5 stars`.
    for wanted_key, offered_key in ((name_key, name_key), (bare, name_key), (name_key, bare)):
        taken = set(matches.values())
        free = _grouped((name for name in known if name not in taken), offered_key)
        for key, names in _grouped((name for name in wanted if name not in matches), wanted_key).items():
            if len(free.get(key, [])) == 1 and len(set(map(spelling_key, names))) == 1:
                matches |= dict.fromkeys(names, free[key][0])
    return {name: matches[name] for name in wanted if name in matches}


def pair_names(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, str]:
    """`match_names` where each wanted name is a class of its own, so that no two may share a match."""
    matches = match_names(wanted, offered)
    claims = Counter(matches.values())
    return {name: match for name, match in matches.items() if name == match or claims[match] == 1}


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups

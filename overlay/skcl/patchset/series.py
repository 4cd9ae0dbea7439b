"""Reading `patches/`, and the rules that can be checked without upstream."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from skcl.errors import UserError, listing

NO_BLOB = "0" * 40
HEADER_END = "\n---\n"
_FILE_START = re.compile(
    r"diff --git a/(?P<path>\S+) b/(?P=path)\n(?:new file mode \d+\n)?"
    r"index (?P<before>[0-9a-f]{40})\.\.(?P<after>[0-9a-f]{40})(?: \d+)?\n"
    r"--- (?:a/(?P=path)|/dev/null)\n\+\+\+ b/(?P=path)\n"
)
_INSERTION = re.compile(r"@@ -\d+,0 \+\d+(?:,(?P<count>\d+))? @@\n(?P<lines>(?:\+.*\n)+)")


@dataclass(frozen=True)
class Pin:
    """`blobs` lists the files to check out, with their ids at `commit`."""

    url: str
    commit: str
    blobs: dict[str, str]


@dataclass(frozen=True)
class Change:
    path: str
    before: str
    after: str


@dataclass(frozen=True)
class Patch:
    """`message` is the DEP-3 header without its `Subject:` tag, which makes it a commit message."""

    name: str
    message: str
    diff: str
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Series:
    pin: Pin
    patches: tuple[Patch, ...]

    def final_blobs(self) -> dict[str, str]:
        """Each file's id after the last patch. Refuses a chain of ids that does not lead there from the pin."""
        blobs = dict(self.pin.blobs)
        for patch in self.patches:
            for change in patch.changes:
                if (found := blobs.get(change.path, NO_BLOB)) != change.before:
                    raise UserError(
                        f"{change.path} has drifted: {patch.name} expects blob {change.before}, but patches/PIN and "
                        f"the patches before it give {found}. See docs/patches.md on refreshing them."
                    )
                blobs[change.path] = change.after
        return blobs


def read_pin(folder: Path) -> Pin:
    try:
        return Pin(**tomllib.loads((folder / "PIN").read_text(encoding="utf-8")))
    except (ValueError, TypeError) as error:
        raise UserError(f"{folder / 'PIN'} must be TOML with url, commit and [blobs] ({error}).") from error


def read_series(folder: Path) -> Series:
    """Refuses a missing, unlisted or doubled patch, one that does more than insert, and a broken chain of ids."""
    lines = (folder / "series").read_text(encoding="utf-8").splitlines()
    names = [name for line in lines if (name := line.partition("#")[0].strip())]
    present = {path.name for path in folder.glob("*.patch")}
    for problem, found in (
        ("lists more than once", [name for name, count in Counter(names).items() if count > 1]),
        ("lists files that are missing", [name for name in names if name not in present]),
        ("does not list", sorted(present - set(names))),
    ):
        if found:
            raise UserError(f"{folder / 'series'} {problem}: {listing(found)}.")
    patches = tuple(parse_patch(name, (folder / name).read_text(encoding="utf-8")) for name in names)
    series = Series(read_pin(folder), patches)
    series.final_blobs()
    return series


def parse_patch(name: str, text: str) -> Patch:
    header, _, diff = text.partition(HEADER_END)
    if not (re.match(r"Subject: \S.*\n\n(?!\S+: )\S", header) and re.search(r"^Origin: \S", header, re.MULTILINE)):
        raise UserError(f"{name} needs a DEP-3 header: a subject, a description of what it mends or adds, and Origin.")
    changes: list[Change] = []
    position = 0
    while position < len(diff) or not changes:
        if match := _FILE_START.match(diff, position):
            changes.append(Change(match["path"], match["before"], match["after"]))
        else:
            match = _INSERTION.match(diff, position)
            if not (match and changes and match["lines"].count("\n") == int(match["count"] or 1)):
                line = (header + HEADER_END + diff[:position]).count("\n") + 1
                raise UserError(
                    f"{name}, line {line}: a patch may only insert lines, with full blob ids and without context or "
                    "hunk headings, so that it holds none of upstream's text. See docs/patches.md."
                )
        position = match.end()
    return Patch(name, header.removeprefix("Subject: ") + "\n", diff, tuple(changes))

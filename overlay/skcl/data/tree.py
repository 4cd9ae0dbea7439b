"""Every file below a folder, found in one walk and without opening an image.

Paths are strings, relative to the root and joined by `/`: a million `Path` objects would be slow and large.
"""

import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skcl.data.rules import TODAY, Rules
from skcl.errors import listing
from skcl.files import cache_dir

_HEIC = (".heic", ".heif", ".hif")
SUFFIXES = (
    *(".avif", ".bmp", ".gif", *_HEIC, ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)


@dataclass(eq=False)
class Folder:
    """`path` ends in `/`, but for the root's, which is empty. `images` and `others` are the files right in it.

    `real` is where it lies on disk. `linked` says that the way to it from its parent is a link.
    """

    path: str
    real: str
    linked: bool = False
    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    folders: list["Folder"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path[:-1].rpartition("/")[2]

    def below(self, follow_links: bool = True) -> Iterator["Folder"]:
        """This folder, and those at any depth in it."""
        yield self
        for folder in self.folders:
            if follow_links or not folder.linked:
                yield from folder.below(follow_links)

    def all_images(self) -> list[str]:
        return [path for folder in self.below() for path in folder.images]

    @property
    def has_images(self) -> bool:
        return any(folder.images for folder in self.below())


@dataclass
class Tree:
    """`top` leaves out the images that are `hidden` and those that skcl `made`, and the folders of either kind."""

    root: Path
    top: Folder
    hidden: list[str] = field(default_factory=list)
    made: list[str] = field(default_factory=list)
    loops: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    has_links: bool = False


def walk(root: Path, rules: Rules = TODAY) -> Tree:
    """Follows links, except those to a folder that holds them."""
    tree = Tree(root, Folder("", os.path.realpath(root)))
    cache = os.path.realpath(cache_dir())

    def visit(folder: Folder, above: tuple[str, ...], made: set[str]) -> bool:
        """Fills `folder`. Returns whether it holds some of skcl's output."""
        try:
            entries = sorted(os.scandir(folder.real), key=lambda entry: entry.name)
        except OSError:
            tree.unreadable.append(folder.path or "./")
            return False
        above = (*above, folder.real)
        own = False
        if rules.passes_over_own_output:
            listed = {folder.path + name for entry in entries for name in _manifest(entry)}
            made = made | listed if listed else made
            is_run = re.fullmatch(r"seed\d+", folder.name) and any(entry.name == "config.json" for entry in entries)
            is_model = any(entry.name == "export.json" or entry.name.startswith(".incoming") for entry in entries)
            own = bool(listed or is_run or is_model) or folder.name == "runs" or folder.real == cache
        for entry in entries:
            path, linked = folder.path + entry.name, entry.is_symlink()
            tree.has_links |= linked
            # Unlike the entry's own method, this takes a link to itself for no folder.
            is_folder = os.path.isdir(entry.path) if linked else entry.is_dir()  # noqa: PTH112
            if _is_hidden(entry.name):
                tree.hidden += _hidden_images(entry, path, is_folder)
            elif is_folder:
                inner = Folder(path + "/", os.path.realpath(entry.path) if linked else entry.path, linked)
                if linked and any(Path(real).is_relative_to(inner.real) for real in above):
                    tree.loops.append(path)
                    continue
                inner_own = visit(inner, above, made)
                own |= inner_own
                if not inner_own or inner.has_images:
                    folder.folders.append(inner)
            elif path in made:
                own = True
                tree.made += [path] * is_image(path)
            else:
                is_read = is_image(path) and (rules.reads_heic or not path.lower().endswith(_HEIC))
                (folder.images if is_read else folder.others).append(path)
        return own

    visit(tree.top, (), set())
    return tree


def is_image(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def in_order(paths: Iterable[str]) -> list[str]:
    """Sorted folder by folder, as `Path` objects sort."""
    return sorted(paths, key=lambda path: path.replace("/", "\0"))


def image_files(folder: Path, strays: Counter[str]) -> list[Path]:
    """The images at any depth below `folder`. Other files that are not hidden are counted in `strays`, by suffix."""
    top = walk(folder).top
    strays.update(stray_suffixes(top.below()))
    return [folder / path for path in in_order(top.all_images())]


def stray_suffixes(folders: Iterable[Folder]) -> Counter[str]:
    return Counter(Path(path).suffix.lower() or "without a suffix" for folder in folders for path in folder.others)


def describe_strays(strays: Counter[str]) -> str:
    counted = (f"{count:,} {suffix}" for suffix, count in strays.most_common())
    return f"Files passed over, as they are in no image format that is read: {listing(counted)}."


def as_text(text: str) -> str:
    """With the bytes of a file name that are not UTF-8 spelled out, so that it can be printed and stored."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _hidden_images(entry: os.DirEntry[str], path: str, is_folder: bool) -> list[str]:
    if not is_folder:
        return [path] * is_image(path)
    inside = ((place[len(entry.path) :], names) for place, _, names in os.walk(entry.path))
    return [f"{path}{place}/{name}" for place, names in inside for name in names if is_image(name)]


def _manifest(entry: os.DirEntry[str]) -> list[str]:
    """The files that a command such as `skcl report` wrote here, if `entry` is its list of them."""
    if entry.name.startswith(".skcl-") and entry.name.endswith(".json"):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return [str(name) for name in json.loads(Path(entry.path).read_bytes())["files"]]
    return []

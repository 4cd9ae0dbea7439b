"""Classes from folders: those at the top of a split, those inside them, or the leaves."""

from collections import Counter
from dataclasses import dataclass, field

from skcl.data.spec import DataSpec
from skcl.data.tree import Folder, as_text
from skcl.errors import UserError, listing
from skcl.names import name_key


@dataclass
class Labelled:
    """One split as its folder or list gives it. `files` has each class's images, under the name that it has there.

    `origin` names the folder or list in messages. `parents` has each class's superclass, if there are any.
    `left_out` has the reason for each image that was seen and not taken, and `groups` the groups of each that has any.
    `synonyms` is as in `ImageList`.
    """

    origin: str
    files: dict[str, list[str]]
    parents: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    listed: bool = False
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    synonyms: dict[str, dict[str, str]] = field(default_factory=dict)

    def paths(self) -> list[str]:
        return [path for paths in self.files.values() for path in paths]


def label_by_folders(split: Folder, spec: DataSpec, known: Labelled | None = None) -> Labelled:
    """`known` is the training split, when this is another."""
    labelled = Labelled(split.path or "./", {})
    labelled.left_out = dict.fromkeys(split.images, "in no class's folder")
    if spec.classes == "leaf":
        _add_leaves(labelled, split, known)
    elif spec.classes == "inner":
        _add_inner_folders(labelled, split, known)
    elif spec.subfolder:
        _add_one_subfolder(labelled, split, spec.subfolder)
    else:
        _add_top_folders(labelled, split, follow_links=spec.rules.follows_links_in_classes)
    return labelled


def superclasses_of(places: dict[str, tuple[str, ...]]) -> dict[str, str]:
    """The superclass of each class, from the path of its folder. Empty if no two levels are left.

    It is the folder's parent. But a parent that also holds superclasses is a level above them, so beside
    `Fruit/Apple/Gala`, the class `Fruit/Kiwi` is its own superclass.
    """
    above = {place[:depth] for place in places.values() for depth in range(len(place) - 1)} | {()}
    groups = {name: place if place[:-1] in above else place[:-1] for name, place in places.items()}
    if groups == places:
        return {}
    uses = Counter(group[-1] for group in set(groups.values()))
    return {name: group[-1] if uses[group[-1]] == 1 else "/".join(group) for name, group in groups.items()}


def _add_top_folders(labelled: Labelled, split: Folder, follow_links: bool) -> None:
    merged, linked = {}, 0
    for top in split.folders:
        direct = list(top.below(follow_links=False))
        parts = {folder.real: folder for folder in direct}
        for folder in top.below():
            if parts.get(folder.real) is folder:
                continue
            if follow_links and folder.real not in parts:
                parts[folder.real] = folder
                linked += len(folder.images)
            elif not follow_links:
                labelled.left_out |= dict.fromkeys(folder.images, "behind links, which this run has never followed")
        labelled.files[top.name] = [path for folder in parts.values() for path in folder.images]
        if len(filled := [folder for folder in direct if folder.images]) > 1:
            merged[top.name] = len(filled)
    if merged:
        labelled.notes.append(
            f"Subfolders were merged into one class each: {listing(f'{name} ({n})' for name, n in merged.items())}. "
            "With --classes leaf, each subfolder is a class."
        )
    elif split.folders and all(len(top.folders) == 1 and not top.images for top in split.folders):
        labelled.notes.append("Each class has one subfolder, and is named for the outer folder.")
    if linked:
        labelled.notes.append(f"{linked:,} of the images in {labelled.origin} were reached through links to folders.")


def _add_inner_folders(labelled: Labelled, split: Folder, known: Labelled | None) -> None:
    """Folders of one name are a class, and each folder at the top is a group. Another split may have no groups."""
    for top in split.folders:
        if known and not top.folders:
            labelled.files.setdefault(top.name, []).extend(top.images)
            continue
        labelled.left_out |= dict.fromkeys(top.images, "in no class's folder")
        for folder in top.folders:
            labelled.files.setdefault(folder.name, []).extend(folder.all_images())
            labelled.groups |= dict.fromkeys(folder.all_images(), (top.name,))
    labelled.notes.append("Each outer folder is one group, which stays together when images are held out.")


def _add_one_subfolder(labelled: Labelled, split: Folder, name: str) -> None:
    for top in split.folders:
        inner = [folder for folder in top.folders if name_key(folder.name) == name_key(name.strip("/"))]
        if not inner and top.has_images:
            raise UserError(as_text(f"{top.path} has no folder {name}, which --subfolder names."))
        labelled.left_out |= dict.fromkeys(top.all_images(), f"outside each class's folder {name}")
        labelled.files[top.name] = [path for folder in inner for path in folder.all_images()]


def _add_leaves(labelled: Labelled, split: Folder, known: Labelled | None) -> None:
    """Every folder that holds images is a class, and so is an empty one at the end of a branch."""
    folders = [folder for top in split.folders for folder in top.below() if folder.images or not folder.folders]
    places = {tuple(folder.path[len(split.path) : -1].split("/")): folder for folder in folders}
    # In `<class>/images/`, the last folder says nothing.
    if len({place[-1] for place in places}) == 1 and len(places) > 1 and all(len(place) > 1 for place in places):
        places = {place[:-1]: folder for place, folder in places.items()}
    uses = Counter(place[-1] for place in places)
    named = {}
    for place, folder in places.items():
        whole = "/".join(place)
        name = whole if uses[place[-1]] > 1 or (known and whole in known.files) else place[-1]
        labelled.files[name] = folder.images
        named[name] = place
    labelled.parents = superclasses_of(named)
    if inner := [folder.path for folder in folders if folder.images and any(f.has_images for f in folder.folders)]:
        labelled.notes.append(
            f"These folders hold images beside subfolders, so they are classes too: {listing(inner)}."
        )

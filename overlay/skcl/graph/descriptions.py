"""The descriptions file: columns `name`, `superclass` (optional) and `description`."""

from dataclasses import dataclass, replace
from pathlib import Path

from skcl.errors import UserError, listing
from skcl.names import MAX_CLASSES, doubled, name_key, spelling_key
from skcl.tables import column_key, read_headings, read_named_rows

# The last three are `skcl describe`'s. `draft` is a checksum that tells an edited description from an untouched one.
COLUMNS = ("name", "superclass", "description", "model", "prompt", "draft")
# The similarity matrix covers classes and superclasses, and takes 2.5 GB at this limit.
MAX_NODES = 25_000


@dataclass(frozen=True)
class Node:
    """A class or a superclass."""

    name: str
    description: str
    superclass: str | None = None


@dataclass(frozen=True)
class Descriptions:
    """Either every class names one of `superclasses`, or there are none."""

    classes: tuple[Node, ...]
    superclasses: tuple[Node, ...] = ()

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The classes, then the superclasses: the order of every matrix over the graph."""
        return self.classes + self.superclasses


def check_size(path: Path, classes: int, superclasses: int) -> None:
    if classes > MAX_CLASSES or classes + superclasses > MAX_NODES:
        raise UserError(
            f"{path} has {classes:,} classes and {superclasses:,} superclasses. The limit is {MAX_CLASSES:,} classes, "
            f"and {MAX_NODES:,} with the superclasses. Keep only those that you train on."
        )


def unused_columns(path: Path) -> list[str]:
    """Headings that mean nothing here, such as `parent` where `superclass` was meant."""
    headings = read_headings(path, lambda cell: column_key(cell) in COLUMNS)
    return [heading for heading in headings if heading and column_key(heading) not in COLUMNS]


def read_descriptions(path: Path) -> Descriptions:
    """A row describes a superclass when other rows name it as theirs and it names none itself.

    A superclass without a row is described by its name.
    """
    rows = []
    for line, cells in read_named_rows(path, ("description",), ("superclass",)):
        if not cells["description"]:
            raise UserError(f"{path}, line {line}: '{cells['name']}' has no description. Write one sentence.")
        rows.append(Node(cells["name"], " ".join(cells["description"].split()), cells["superclass"] or None))

    named = {spelling_key(row.superclass): row.superclass for row in reversed(rows) if row.superclass}
    described = [row for row in rows if not row.superclass and spelling_key(row.name) in named]
    classes = [row for row in rows if row.superclass or spelling_key(row.name) not in named]
    check_size(path, len(classes), len(named))
    if twice := doubled(row.name for row in classes) + doubled(row.name for row in described):
        raise UserError(f"{path} describes these more than once: {listing(twice)}. Keep one row for each.")
    if len(classes) < 2:
        raise UserError(f"{path} describes {len(classes)} classes, and a graph needs at least two.")
    if named and (orphans := [row.name for row in classes if not row.superclass]):
        raise UserError(
            f"{path} gives no superclass for: {listing(orphans)}. Give every class one, or none of them. "
            "A row that describes a superclass needs a class that names it."
        )

    in_order = sorted(named.items(), key=lambda item: (name_key(item[1]), item[0]))
    superclasses = {key: Node(name, name.replace("_", " ")) for key, name in in_order}
    superclasses |= {spelling_key(row.name): row for row in described}
    return Descriptions(
        tuple(
            replace(row, superclass=superclasses[spelling_key(row.superclass)].name) if row.superclass else row
            for row in classes
        ),
        tuple(superclasses.values()),
    )

"""`skcl graph`."""

from pathlib import Path
from typing import Annotated

import tyro

from skcl.cli.console import print_table, say
from skcl.errors import UserError, listing
from skcl.graph.descriptions import read_descriptions, unused_columns
from skcl.graph.embedding import MINILM
from skcl.graph.language import Graph, build_graph
from skcl.graph.nearest_classes import WEAK_LINK, Link, lonely_classes, strongest_links
from skcl.graph.storage import find_graph, load_graph, save_graph, shipped_graphs
from skcl.output.text import printable

_STRONGEST = 10
_LONELIEST = 100


def run(
    descriptions: Path,
    /,
    out: Path = Path("graph.json"),
    encoder: Annotated[str, tyro.conf.arg(metavar="MODEL|tfidf")] = MINILM,
    credit: str = "",
) -> None:
    """Build a language graph from class descriptions, and show its strongest links and its loneliest classes.

    Args:
        descriptions: A CSV file with the columns name, superclass (optional) and description. A graph file,
            cifar100 or cifar10 is only shown.
        out: The graph file to write.
        encoder: A sentence-transformers model, by name or folder; or tfidf, which needs no download.
        credit: Who or what wrote the descriptions. It is stored in the graph.
    """
    if descriptions.suffix.lower() == ".json" or (str(descriptions) in shipped_graphs() and not descriptions.is_file()):
        graph = find_graph(descriptions)
        say(printable(f"{descriptions}: {_contents(graph)} {graph.credit}".rstrip()))
        _print_links(graph)
        return
    described = read_descriptions(descriptions)
    if out.exists():
        try:
            load_graph(out)
        except UserError as error:
            raise UserError(f"{out} exists and is not a graph that may be replaced. Choose another --out.") from error
    graph = build_graph(described, encoder, credit)
    out.parent.mkdir(parents=True, exist_ok=True)
    save_graph(graph, out)
    say(f"Wrote {out}: {_contents(graph)}")
    if unused := unused_columns(descriptions):
        say(printable(f"Columns passed over: {listing(unused)}. Only name, superclass and description are read."))
    if bare := [node.name for node in described.superclasses if node.description == node.name.replace("_", " ")]:
        say(printable(f"These superclasses have no row of their own, so their names describe them: {listing(bare)}."))
    _print_links(graph)


def _contents(graph: Graph) -> str:
    return f"{len(graph.class_names)} classes and {len(graph.superclass_names)} superclasses, by {graph.encoder}."


def _print_links(graph: Graph) -> None:
    def show(header: list[str], links: list[Link]) -> None:
        rows = [[printable(link.name), printable(link.neighbour), f"{link.similarity:z.2f}"] for link in links]
        print_table(header, rows, text_columns=2)

    say("\nThe strongest links")
    show(["Class", "Class", "Similarity"], strongest_links(graph, _STRONGEST))
    if lonely := lonely_classes(graph):
        say(f"\nClasses with no neighbour above {WEAK_LINK}: {len(lonely)} of {len(graph.class_names)}")
        show(["Class", "Nearest", "Similarity"], lonely[:_LONELIEST])
        if len(lonely) > _LONELIEST:
            say(f"and {len(lonely) - _LONELIEST:,} more")
    else:
        say(f"\nEvery class has a neighbour above {WEAK_LINK}.")

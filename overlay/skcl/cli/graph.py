"""`skcl graph`."""

from pathlib import Path
from typing import Annotated

import tyro

from skcl.cli.console import say
from skcl.errors import UserError, listing
from skcl.graph.descriptions import read_descriptions
from skcl.graph.embedding import MINILM
from skcl.graph.language import build_graph
from skcl.graph.storage import load_graph, save_graph


def run(
    descriptions: Path,
    /,
    out: Path = Path("graph.json"),
    encoder: Annotated[str, tyro.conf.arg(metavar="MODEL|tfidf")] = MINILM,
    credit: str = "",
) -> None:
    """Build a language graph from class descriptions.

    Args:
        descriptions: A CSV file with the columns name, superclass (optional) and description.
        out: The graph file to write.
        encoder: A sentence-transformers model, by name or folder; or tfidf, which needs no download.
        credit: Who or what wrote the descriptions. It is stored in the graph.
    """
    described = read_descriptions(descriptions)
    if out.exists():
        try:
            load_graph(out)
        except UserError as error:
            raise UserError(f"{out} exists and is not a graph that may be replaced. Choose another --out.") from error
    graph = build_graph(described, encoder, credit)
    out.parent.mkdir(parents=True, exist_ok=True)
    save_graph(graph, out)
    say(f"Wrote {out}: {len(graph.class_names)} classes and {len(graph.superclass_names)} superclasses, by {encoder}.")
    if bare := [node.name for node in described.superclasses if node.description == node.name.replace("_", " ")]:
        say(f"These superclasses have no row of their own, so their names describe them: {listing(bare)}.")

"""The language graph: the cosine matrix of the descriptions' embeddings."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skcl.errors import UserError, listing
from skcl.graph.descriptions import Descriptions
from skcl.graph.embedding import MINILM, Embedding, embed
from skcl.names import name_key, pair_names

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes 0 to C-1 are the classes, and C to C+S-1 the superclasses."""

    descriptions: Descriptions
    embeddings: tuple[Embedding, ...]
    encoder: str
    credit: str = ""

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.descriptions.classes)

    @property
    def superclass_names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.descriptions.superclasses)

    @cached_property
    def parents(self) -> np.ndarray | None:
        """int [C]: each class's superclass, from 0 to S-1. None without superclasses."""
        index = {name: position for position, name in enumerate(self.superclass_names)}
        if not index:
            return None
        return np.array([index[node.superclass or ""] for node in self.descriptions.classes], np.int64)

    @cached_property
    def similarity(self) -> np.ndarray:
        """float32 [C+S, C+S]."""
        if isinstance(self.embeddings[0], dict):
            from sklearn.feature_extraction import DictVectorizer
            from sklearn.preprocessing import normalize

            vectors = normalize(DictVectorizer().fit_transform(self.embeddings))
        else:
            vectors = np.array(self.embeddings, dtype=np.float64)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        # In blocks, since the whole product in float64 would treble the memory.
        similarity = np.empty((len(self.embeddings),) * 2, np.float32)
        for start in range(0, len(similarity), _ROWS_AT_ONCE):
            block = vectors[start : start + _ROWS_AT_ONCE] @ vectors.T
            similarity[start : start + _ROWS_AT_ONCE] = block if isinstance(block, np.ndarray) else block.toarray()
        return similarity

    @cached_property
    def fingerprint(self) -> str:
        """Covers what training uses: names, superclasses and embeddings."""
        names = [[name_key(node.name), name_key(node.superclass or "")] for node in self.descriptions.nodes]
        return hashlib.sha256(json.dumps([names, self.embeddings]).encode()).hexdigest()[:16]

    def aligned(self, class_names: Sequence[str]) -> "Graph":
        """The graph over exactly these classes, in their order, matched by name."""
        index = {name: position for position, name in enumerate(self.class_names)}
        matches = pair_names(class_names, self.class_names)
        if missing := [name for name in class_names if name not in matches]:
            taken = set(matches.values())
            spare = [name for name in self.class_names if name not in taken]
            hint = f" It has these, which the data lacks: {listing(spare)}." if spare else ""
            raise UserError(
                f"The graph lacks these classes: {listing(missing)}.{hint} "
                "Describe them under the same names, and run `skcl graph` again."
            )
        nodes = self.descriptions.nodes
        fine = [index[matches[name]] for name in class_names]
        used = {nodes[position].superclass for position in fine}
        coarse = [position for position in range(len(index), len(nodes)) if nodes[position].name in used]
        return Graph(
            Descriptions(tuple(nodes[i] for i in fine), tuple(nodes[i] for i in coarse)),
            tuple(self.embeddings[i] for i in fine + coarse),
            self.encoder,
            self.credit,
        )


def build_graph(descriptions: Descriptions, encoder: str = MINILM, credit: str = "") -> Graph:
    """Embed every description. `credit` says who or what wrote them."""
    sentences = [node.description for node in descriptions.nodes]
    return Graph(descriptions, tuple(embed(sentences, encoder)), encoder, credit)

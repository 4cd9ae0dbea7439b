"""Neighbours and member sets, from a similarity matrix whose first C nodes are the classes."""

from typing import Literal

import numpy as np

MemberSets = Literal["joint", "level", "fine"]
# The paper's k.
NEIGHBOURS = 2
_ROWS_AT_ONCE = 1024


def top_neighbours(similarity: np.ndarray, k: int) -> np.ndarray:
    """int [N, min(k, N-1)]: each node's most similar other nodes, nearest first. Ties go to the lower index."""
    count = len(similarity)
    neighbours = np.empty((count, min(k, count - 1)), np.int64)
    for start in range(0, count, _ROWS_AT_ONCE):
        block = similarity[start : start + _ROWS_AT_ONCE].astype(np.float64)
        rows = np.arange(len(block))
        block[rows, start + rows] = -np.inf
        for rank in range(neighbours.shape[1]):
            nearest = block.argmax(axis=1)
            neighbours[start + rows, rank] = nearest
            block[rows, nearest] = -np.inf
    return neighbours


def top_edges(similarity: np.ndarray, k: int) -> np.ndarray:
    """bool [N, N]: row i marks the top-k neighbours of node i."""
    edges = np.zeros(similarity.shape, dtype=bool)
    np.put_along_axis(edges, top_neighbours(similarity, k), True, axis=1)
    return edges


def member_sets(similarity: np.ndarray, parents: np.ndarray | None, k: int, kind: MemberSets) -> np.ndarray:
    """The set M_i of Eq. 1 for each class, as bool [C, P].

    `parents` is int [C], or None when every node is a class.

    - `joint`: the class and its top-k among all nodes. P = C + S.
    - `level`: the class and its top-k classes, its superclass and that one's top-k superclasses. P = C + S.
    - `fine`: the class and its top-k classes. P = C.
    """
    classes = len(similarity) if parents is None else len(parents)

    def with_self(matrix: np.ndarray) -> np.ndarray:
        return top_edges(matrix, k) | np.eye(len(matrix), dtype=bool)

    if kind == "joint":
        return with_self(similarity)[:classes]
    fine = with_self(similarity[:classes, :classes])
    if kind == "fine" or parents is None:
        return fine
    return np.hstack([fine, with_self(similarity[classes:, classes:])[parents]])

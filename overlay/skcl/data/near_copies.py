"""Finding the images that are one picture, resized, compressed again or mirrored, in time near to linear.

Sketches are compared only within the leaves of a few random projection trees. All sums are of whole numbers and
exact, so the result is the same on every machine and for every order of the images.
"""

from collections.abc import Iterator

import numpy as np

from skcl.data.sketches import ANTISYMMETRIC, COLOURS, SHAPE, SHAPE_LENGTH, SYMMETRIC

_TREES, _LEAF = 12, 256
# Squared distances between shapes, from their cosine similarity.
_SAME, _NEAR = (round(2 * (1 - cosine) * SHAPE_LENGTH**2) for cosine in (0.999, 0.93))
# Digits or X-rays all look alike. So a pair that is only near must also be this many times nearer than the crowd,
# which is the eighth nearest image to either.
_CROWD, _NEARER = 8, 7
# The most by which colours may differ, as a root mean square: one shape in two colours is two pictures.
_COLOUR_GAP = 20
# A neighbour is kept as one number, with its distance in the high bits and its row in the low ones.
_ROW_BITS, _NO_NEIGHBOUR = 32, np.iinfo(np.int64).max


def copy_sets(identities: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    """int64 [N]: one number for each image and all its copies and near-copies, from identities [N] and sketches."""
    _, first, distinct = np.unique(identities, return_index=True, return_inverse=True)
    rows = np.flatnonzero(sketches[first, SHAPE].any(axis=1))
    return connected(len(first), rows[_near_pairs(sketches[first[rows]])])[distinct]


def connected(count: int, pairs: np.ndarray) -> np.ndarray:
    """int64 [count]: one number for all the items that `pairs` [P, 2] join, directly or through others.

    SciPy has this too, but training must work without it: see docs/gpu.md.
    """
    roots, pairs = np.arange(count), pairs.reshape(-1, 2).astype(np.int64)
    while (is_apart := roots[pairs[:, 0]] != roots[pairs[:, 1]]).any():
        pairs = roots[pairs[is_apart]]
        np.minimum.at(roots, pairs.max(axis=1), pairs.min(axis=1))
        while (roots != (further := roots[roots])).any():
            roots = further
    return np.unique(roots, return_inverse=True)[1]


def _near_pairs(sketches: np.ndarray) -> np.ndarray:
    """int64 [P, 2]: enough pairs of rows to join every set of near-copies."""
    nearest = np.full((len(sketches), _CROWD), _NO_NEIGHBOUR)
    pairs = [np.empty((0, 2), np.int64)]
    for leaf in _leaves(sketches):
        members = sketches[leaf].astype(np.float32)
        distances = _shape_distances(members)
        if not len(close := np.flatnonzero(distances.min(axis=1) <= _NEAR)):
            continue
        distances, colours = distances[close], members[:, COLOURS]
        squares = (colours**2).sum(axis=1)
        gaps = squares[close, None] + squares - 2 * colours[close] @ colours.T
        same = (distances <= _SAME) & (gaps <= _COLOUR_GAP**2 * colours.shape[1])
        pairs.append(np.stack([leaf[close], leaf[same.argmax(axis=1)]], axis=1)[same.any(axis=1)])
        found = np.sort(distances.astype(np.int64) << _ROW_BITS | leaf, axis=1)[:, : min(_CROWD, len(leaf) - 1)]
        merged = np.sort(np.concatenate([nearest[leaf[close]], found], axis=1), axis=1)
        merged[:, 1:][merged[:, 1:] == merged[:, :-1]] = _NO_NEIGHBOUR
        nearest[leaf[close]] = np.sort(merged, axis=1)[:, :_CROWD]
    return np.concatenate([*pairs, _pairs_that_stand_out(nearest, sketches)])


def _pairs_that_stand_out(nearest: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    distances = nearest >> _ROW_BITS
    rows, ranks = np.nonzero(distances <= np.minimum(_NEAR, distances[:, -1:] // _NEARER))
    others = nearest[rows, ranks] & (2**_ROW_BITS - 1)
    gaps = ((sketches[rows, COLOURS].astype(np.int32) - sketches[others, COLOURS]) ** 2).mean(axis=1)
    kept = (distances[rows, ranks] <= distances[others, -1] // _NEARER) & (gaps <= _COLOUR_GAP**2)
    return np.stack([rows, others], axis=1)[kept]


def _shape_distances(sketches: np.ndarray) -> np.ndarray:
    """float32 [n, n]: the squared distance to each other image or to its mirror image, whichever is nearer."""
    kept, flipped = sketches[:, SYMMETRIC], sketches[:, ANTISYMMETRIC]
    squares = (sketches[:, SHAPE] ** 2).sum(axis=1)
    distances: np.ndarray = squares[:, None] + squares - 2 * (kept @ kept.T + np.abs(flipped @ flipped.T))
    np.fill_diagonal(distances, 2**24)
    return distances


def _leaves(sketches: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of each leaf. A tree halves the images again and again, each time along a random direction."""
    if not (depth := (max(len(sketches) - 1, 0) // _LEAF).bit_length()):
        yield from [np.arange(len(sketches))] * (len(sketches) > 1)
        return
    # Without the signs that a mirror flips, an image and its mirror image take the same way.
    points = sketches[:, SHAPE].astype(np.float32)
    points[:, ANTISYMMETRIC] = np.abs(points[:, ANTISYMMETRIC])
    # The legacy generator is the one whose numbers NumPy promises to keep.
    generator = np.random.RandomState(0)
    for _ in range(_TREES):
        nodes = [np.arange(len(points))]
        for along in (2 * generator.randint(2, size=(depth, points.shape[1])) - 1).astype(np.float32) @ points.T:
            ordered = (node[np.argsort(along[node], kind="stable")] for node in nodes)
            nodes = [half for node in ordered for half in np.array_split(node, 2)]
        yield from map(np.sort, nodes)

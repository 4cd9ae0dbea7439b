import numpy as np
import pytest

from skcl.graph.neighbours import member_sets, top_neighbours
from tests.support.images import circle_graph

GRAPH = circle_graph()
NODES = np.array(GRAPH.class_names + GRAPH.superclass_names)


# ant 0°, small 12°, bee 20°, cat 50°, dog 100°, large 125°, elk 140°, fox 170°
@pytest.mark.parametrize(
    ("kind", "k", "width", "ant", "dog"),
    [
        ("joint", 2, 8, "ant bee small", "dog elk large"),
        ("joint", 1, 8, "ant small", "dog large"),
        ("fine", 2, 6, "ant bee cat", "cat dog elk"),
        ("level", 1, 8, "ant bee small large", "dog elk small large"),
        # Two superclasses have only one neighbour each.
        ("level", 2, 8, "ant bee cat small large", "cat dog elk small large"),
    ],
)
def test_member_sets_by_hand(kind, k, width, ant, dog):
    members = member_sets(GRAPH.similarity, GRAPH.parents, k, kind)
    assert members.shape == (6, width)
    assert [" ".join(NODES[:width][members[row]]) for row in (0, 3)] == [ant, dog]


def test_a_node_is_never_its_own_neighbour_and_ties_go_to_the_lower_index():
    assert top_neighbours(np.ones((4, 4)), 2).tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_large_graphs_are_handled_in_blocks():
    similarity = np.random.default_rng(0).random((1100, 1100))
    expected = np.argsort(-(similarity - 2 * np.eye(1100)), axis=1)[:, :3]
    assert np.array_equal(top_neighbours(similarity, 3), expected)

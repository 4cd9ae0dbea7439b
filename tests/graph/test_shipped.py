import numpy as np
import pytest

from skcl.data.cifar import CIFAR
from skcl.graph.neighbours import member_sets
from skcl.graph.storage import SHIPPED, load_graph, shipped_graph, shipped_graphs


@pytest.mark.parametrize(("name", "sizes"), [("cifar100", [5] * 20), ("cifar10", [6, 4])])
def test_the_cifar_graphs_cover_cifar(name, sizes):
    graph = shipped_graph(name)
    assert graph.class_names == CIFAR[name].class_names
    assert np.bincount(graph.parents).tolist() == sizes
    assert "Model-written" in graph.credit


@pytest.mark.parametrize("name", shipped_graphs())
def test_the_descriptions_rebuild_the_shipped_graph(name, skcl, tmp_path):
    outcome = skcl("graph", SHIPPED / f"{name}.csv", "--out", tmp_path / "graph.json")
    assert outcome.status == 0, outcome.err
    rebuilt, shipped = load_graph(tmp_path / "graph.json"), shipped_graph(name)
    assert (rebuilt.descriptions, rebuilt.encoder) == (shipped.descriptions, "sentence-transformers/all-MiniLM-L6-v2")
    np.testing.assert_allclose(rebuilt.similarity, shipped.similarity, atol=1e-4)
    for kind in ("joint", "level"):
        assert np.array_equal(*(member_sets(graph.similarity, graph.parents, 2, kind) for graph in (rebuilt, shipped)))

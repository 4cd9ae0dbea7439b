import pytest

from skcl.graph.nearest_classes import lonely_classes, strongest_links
from tests.support.images import circle_graph, write_graph

# cos 66° is just above 0.4, and cos 67° just below.
ANGLES = {"ant": 0, "bee": 10, "cat": 25, "dog": 91, "elk": 158}


def test_strongest_links_name_each_pair_of_classes_once():
    links = strongest_links(circle_graph(ANGLES), 3)
    assert [(link.name, link.neighbour) for link in links] == [("ant", "bee"), ("bee", "cat"), ("ant", "cat")]
    assert links[0].similarity == pytest.approx(0.9848, abs=1e-4)
    assert len(strongest_links(circle_graph(ANGLES), 99)) == 10


def test_a_near_superclass_does_not_keep_a_class_company():
    assert [(link.name, link.neighbour) for link in lonely_classes(circle_graph(ANGLES))] == [("elk", "dog")]


def test_building_a_graph_shows_its_links(skcl, tmp_path):
    (tmp_path / "d.csv").write_text("name,description\notter,sleek swimmer\nseal,sleek swimmer\nrose,red flower\n")
    text = skcl("graph", tmp_path / "d.csv", "--out", tmp_path / "graph.json", "--encoder", "tfidf").out
    strongest, _, lonely = text.partition("no neighbour above 0.4: 1 of 3")
    assert ["otter", "seal", "1.00"] in [line.split() for line in strongest.splitlines()]
    assert "rose" in lonely


def test_an_existing_graph_is_only_shown(skcl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Every class has a neighbour above 0.4" in skcl("graph", write_graph(tmp_path / "circle.json")).out
    assert "10 classes and 2 superclasses" in skcl("graph", "cifar10").out
    assert [path.name for path in tmp_path.iterdir()] == ["circle.json"]

import json
from pathlib import Path

import numpy as np
import pytest

from skcl.errors import UserError
from skcl.graph.descriptions import read_descriptions
from skcl.graph.storage import load_graph
from tests.support.images import circle_graph, write_graph

CLEAN = """name,superclass,description
maple_tree,plants,"Red leaves, tall trunk"
oak_tree,plants,Green leaves and a thick trunk
otter,animals,Wet fur and whiskers
plants,,Things that grow
"""


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "descriptions.csv").write_text(text, encoding="utf-8")
        return tmp_path / "descriptions.csv"

    return write


def test_superclasses_come_from_their_rows_or_their_names(written):
    described = read_descriptions(written(CLEAN))
    assert [(node.name, node.superclass) for node in described.classes] == [
        ("maple_tree", "plants"),
        ("oak_tree", "plants"),
        ("otter", "animals"),
    ]
    assert [node.description for node in described.superclasses] == ["animals", "Things that grow"]


def test_a_spreadsheet_export_reads_as_the_clean_file(written):
    export = (
        "\ufeffMy classes;;\r\n;;\r\nDescription;Name;Superclass\r\nRed leaves, tall trunk;maple_tree;Plants\r\n;;\r\n"
        "Green leaves and a thick trunk; oak_tree ;PLANTS\r\nWet fur and whiskers;otter;animals\r\n"
        "Things that grow;plants;\r\n"
    )
    assert read_descriptions(written(export)) == read_descriptions(written(CLEAN))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Maple Tree,plants,Again", "maple_tree = Maple Tree"),
        ("seal,animals,", "line 6: 'seal' has no description"),
        (",animals,Nameless", "line 6: the name is empty"),
        ("seal,,Grey", "no superclass for: seal"),
        ("seal,animals,Grey, with flippers", "line 6: more cells"),
    ],
)
def test_a_bad_row_is_named(written, row, message):
    with pytest.raises(UserError, match=message):
        read_descriptions(written(CLEAN + row))


def test_tfidf_links_shared_words(written, skcl, tmp_path):
    assert skcl("graph", written(CLEAN), "--encoder", "tfidf", "--out", tmp_path / "graph.json").status == 0
    similarity = load_graph(tmp_path / "graph.json").similarity
    assert similarity[0, 1] > 0.3
    assert similarity[0, 2] == 0


def test_the_graph_never_replaces_another_kind_of_file(written, skcl):
    path = written(CLEAN)
    outcome = skcl("graph", path, "--encoder", "tfidf", "--out", path)
    assert (outcome.status, path.read_text()) == (2, CLEAN)


def test_an_encoder_that_cannot_be_loaded_is_named(written, skcl, tmp_path):
    outcome = skcl("graph", written(CLEAN), "--encoder", tmp_path / "absent", "--out", tmp_path / "graph.json")
    assert outcome.status == 2
    assert "Cannot load the sentence encoder" in outcome.err


def test_graphs_meet_data_by_name():
    graph = circle_graph({"maple_tree": 0, "oak_tree": 60, "otter": 180}, {"plants": 30, "animals": 170})
    aligned = graph.aligned(["Oak Tree", "MAPLE-TREE"])
    assert (aligned.class_names, aligned.superclass_names) == (("oak_tree", "maple_tree"), ("plants",))
    np.testing.assert_allclose(aligned.similarity[0], [1, 0.5, 0.866025], atol=1e-5)
    with pytest.raises(UserError, match=r"lacks these classes: seal, pine.*data lacks: maple_tree, oak_tree"):
        graph.aligned(["seal", "otter", "pine"])


def test_graph_files_are_versioned_and_checked(tmp_path):
    path = write_graph(tmp_path / "graph.json")
    assert load_graph(path).fingerprint == circle_graph().fingerprint
    stored = json.loads(path.read_text())
    for text, message in [
        (json.dumps(stored | {"format": 99}), "newer skcl"),
        (json.dumps(stored | {"superclasses": []}), "damaged"),
        (path.read_text()[:200], "damaged"),
        *((path.read_text().replace("[1.0,0.0]", broken), "damaged") for broken in ("[0,0]", "[1]", "[NaN,1]", "null")),
        (CLEAN, "not a graph file"),
    ]:
        path.write_text(text)
        with pytest.raises(UserError, match=message):
            load_graph(path)


def test_numbered_folders_find_their_descriptions():
    graph = circle_graph({"Indigo Bunting": 0, "Blue Jay": 60, "3 stars": 90}, {})
    assert graph.aligned(["073.Blue_Jay", "014.Indigo_Bunting"]).class_names == ("Blue Jay", "Indigo Bunting")
    with pytest.raises(UserError, match="lacks these classes: 5 stars"):
        graph.aligned(["Blue Jay", "5 stars"])
    with pytest.raises(UserError, match=r"lacks these classes: 1\.Blue_Jay, 2\.Blue_Jay"):
        graph.aligned(["1.Blue_Jay", "2.Blue_Jay"])


def test_names_that_nearly_match_keep_their_own_nodes(written, skcl, tmp_path):
    path = written("name,superclass,description\nA,1,top grade\nA-,1,near top\nB,-1,fair grade\n-1,,low marks\n")
    assert skcl("graph", path, "--encoder", "tfidf", "--out", tmp_path / "graph.json").status == 0
    aligned = load_graph(tmp_path / "graph.json").aligned(["B", "A-", "A"])
    assert [node.description for node in aligned.descriptions.nodes[:3]] == ["fair grade", "near top", "top grade"]
    assert [aligned.superclass_names[parent] for parent in aligned.parents] == ["-1", "1", "1"]
    assert {node.name: node.description for node in aligned.descriptions.superclasses} == {"-1": "low marks", "1": "1"}


def test_a_class_may_share_its_superclasss_name(written, skcl, tmp_path):
    path = written(CLEAN + "kiwi,kiwi,Brown fuzzy skin\nkiwi,,Sweet fruit\n")
    assert skcl("graph", path, "--encoder", "tfidf", "--out", tmp_path / "graph.json").status == 0
    aligned = load_graph(tmp_path / "graph.json").aligned(["Kiwi", "otter"])
    described = [node.description for node in aligned.descriptions.nodes]
    assert described == ["Brown fuzzy skin", "Wet fur and whiskers", "animals", "Sweet fruit"]
    assert aligned.parents.tolist() == [1, 0]


def test_the_groceries_are_described():
    described = read_descriptions(Path(__file__).parents[2] / "studies/descriptions/groceries.csv")
    assert (len(described.classes), len(described.superclasses)) == (81, 43)
    assert len({node.description for node in described.nodes if len(node.description.split()) > 10}) == 81 + 43


def test_a_column_that_is_not_read_is_named(written, skcl, tmp_path):
    path = written("name,parent,description,Model\noak,plants,Green leaves,m\notter,animals,Wet fur,m\n")
    assert "passed over: parent." in skcl("graph", path, "--encoder", "tfidf", "--out", tmp_path / "graph.json").out


@pytest.mark.parametrize(("classes", "superclasses"), [(30_000, 1), (13_000, 13_000)])
def test_too_many_classes_are_refused_before_any_is_embedded(written, skcl, tmp_path, classes, superclasses):
    names = [(f"c{number}", f"s{number % superclasses}") for number in range(classes)]
    path = written("name,superclass,description\n" + "".join(f"{name},{parent},Words\n" for name, parent in names))
    stored = {
        "format": 1,
        "classes": [{"name": name, "superclass": parent, "description": "Words"} for name, parent in names],
        "superclasses": [{"name": f"s{number}", "description": "Words"} for number in range(superclasses)],
    }
    (tmp_path / "large.json").write_text(json.dumps(stored))
    for source in (path, tmp_path / "large.json"):
        outcome = skcl("graph", source, "--encoder", tmp_path / "absent", "--out", tmp_path / "graph.json")
        assert outcome.status == 2 and "The limit is 20,000 classes, and 25,000 with" in outcome.err


def test_similarities_are_the_same_in_blocks(monkeypatch):
    monkeypatch.setattr("skcl.graph.language._ROWS_AT_ONCE", 2)
    angles = np.radians([0, 60, 180])
    similarity = circle_graph({"a": 0, "b": 60, "c": 180}, {}).similarity
    np.testing.assert_allclose(similarity, np.cos(angles[:, None] - angles), atol=1e-5)

import csv

import pytest

from skcl.describe.drafting import first_sentence
from skcl.graph.descriptions import read_descriptions
from tests.support.images import write_classes, write_images

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def folder(tmp_path):
    return write_classes(tmp_path / "photos", {"=1+1": 1, "001.sea_otter": 1, "fish": 1})


@pytest.fixture
def echo(monkeypatch):
    """A model that answers with its own name and the prompt."""
    monkeypatch.setattr("skcl.cli.describe.load_drafter", lambda model: lambda prompt: f"{model} on {prompt}")


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.long
def test_a_real_model_drafts_what_a_graph_needs(tmp_path, skcl):
    out = tmp_path / "descriptions.csv"
    outcome = skcl(
        "describe", write_classes(tmp_path / "photos", {"otter": 1, "tulip": 1}), "--out", out, "--model", SMALL_MODEL
    )
    assert outcome.status == 0, outcome.err
    for row in rows(out):
        assert len(row["description"].split()) > 4 and "Describe" not in row["description"]
        assert row["model"] == SMALL_MODEL and row["name"] in row["prompt"]
    assert [node.name for node in read_descriptions(out).classes] == ["otter", "tulip"]


def test_superclasses_are_described_and_a_formula_stays_text(folder, tmp_path, skcl, echo):
    out, parents = tmp_path / "descriptions.csv", tmp_path / "parents.csv"
    parents.write_text("Name;Superclass\nFish;fish\n001.Sea Otter;mammals\n=1+1;Mammals\n")
    for _ in range(2):
        assert (
            skcl(
                "describe", folder, "--out", out, "--superclasses", parents, "--model", "m", "--prompt", "{name}"
            ).status
            == 0
        )
    assert "'=1+1" in [row["name"] for row in rows(out)]
    described = read_descriptions(out)
    assert [(node.name, node.description) for node in described.classes] == [
        ("001.sea_otter", "m on sea otter"),
        ("=1+1", "m on =1+1"),
        ("fish", "m on fish"),
    ]
    assert [node.description.lower() for node in described.superclasses] == ["m on fish", "m on mammals"]


def test_the_users_edits_rows_and_columns_are_kept(folder, tmp_path, skcl, echo):
    out = tmp_path / "descriptions.csv"
    out.write_text("Description;Name;My notes\nSwims, and has fins;Fish;checked\nNot in the folder;gnu;\n")
    skcl("describe", folder, "--out", out, "--model", "old", "--prompt", "{name}")
    out.write_bytes(out.read_bytes().replace(b"old on sea otter", b"My own words"))
    before = out.read_bytes()
    assert "0 descriptions drafted" in skcl("describe", folder, "--out", out, "--model", "new").out
    assert out.read_bytes() == before
    skcl("describe", folder, "--out", out, "--model", "new", "--prompt", "{name}", "--redraft")
    assert [(row["description"], row["My notes"]) for row in rows(out)] == [
        ("Swims, and has fins", "checked"),
        ("Not in the folder", ""),
        ("My own words", ""),
        ("new on =1+1", ""),
    ]


def test_prompts_can_be_printed_without_a_model(folder, tmp_path, skcl):
    outcome = skcl(
        "describe", folder, "--out", tmp_path / "d.csv", "--print-prompts", "--prompt", "What is {name}? {x}"
    )
    assert outcome.out.splitlines() == ["What is sea otter? {x}", "What is =1+1? {x}", "What is fish? {x}"]
    assert not (tmp_path / "d.csv").exists()


def test_mistakes_are_named_and_nothing_is_overwritten(folder, tmp_path, skcl):
    (thesis := tmp_path / "thesis.txt").write_text("Chapter 1")
    (parents := tmp_path / "parents.csv").write_text("name,superclass\nfish,animals\n")
    (nameless := tmp_path / "nameless.csv").write_text("name,superclass,description\n,animals,Wet\n,animals,Dry\n")
    for options, message in [
        (["--out", thesis], "no column named"),
        (["--out", nameless], "line 2: the name is empty"),
        (["--superclasses", nameless], "line 2: the name is empty"),
        (["--superclasses", parents], "no superclass for: 001.sea_otter, =1+1"),
        (["--prompt", "Describe it"], "needs {name}"),
        (["--model", tmp_path / "absent"], "Cannot load the language model"),
    ]:
        outcome = skcl("describe", folder, "--out", tmp_path / "d.csv", *options)
        assert outcome.status == 2 and message in outcome.err
    assert thesis.read_text() == "Chapter 1"


def test_only_the_first_sentence_is_kept():
    assert first_sentence(" A T. Rex is\nbig. It hunts.") == "A T. Rex is big."


def test_codes_get_a_warning_and_class_names_mend_it(tmp_path, skcl):
    root = write_images(tmp_path / "net", "n01440764/0.png", "n01443537/0.png", "n02085620-Chihuahua/0.png")
    outcome = skcl("describe", root, "--print-prompts", "--prompt", "{name}")
    assert outcome.out.split() == ["n01440764", "n01443537", "Chihuahua"]
    assert "are codes" in outcome.err and ": n01440764, n01443537. " in outcome.err and "--class-names" in outcome.err
    (root / "words.txt").write_text("n01440764 tench\nn01443537 goldfish\nn02085620-Chihuahua lapdog\n")
    outcome = skcl("describe", root, "--print-prompts", "--prompt", "{name}", "--class-names", "words.txt")
    assert (outcome.out.split(), outcome.err) == (["goldfish", "lapdog", "tench"], "")


def test_leaves_bring_their_superclasses_and_the_users_own_are_kept(tmp_path, skcl, echo):
    root = write_images(tmp_path / "shop", "Apple/Gala/0.png", "Apple/Fuji/0.png", "Kiwi/0.png")
    out = tmp_path / "descriptions.csv"
    assert "With --classes leaf" in skcl("describe", root, "--print-prompts").err
    out.write_text("name,superclass,description\nFuji,Imports,Pink\n")
    for drafted in (5, 0):
        assert f"{drafted} descriptions drafted" in skcl("describe", root, "--classes", "leaf", "--out", out).out
    described = read_descriptions(out)
    assert {node.name: node.superclass for node in described.classes} == {
        "Fuji": "Imports",
        "Gala": "Apple",
        "Kiwi": "Kiwi",
    }
    assert [node.name for node in described.superclasses] == ["Apple", "Imports", "Kiwi"]


def test_a_superclass_typed_in_may_have_a_classs_name(tmp_path, skcl, echo):
    root, out = write_images(tmp_path / "photos", "fish/0.png", "shark/0.png"), tmp_path / "descriptions.csv"
    out.write_text("name,superclass,description\nfish,,Fins\nshark,fish,Teeth\n")
    assert [skcl("describe", root, "--out", out).status for _ in range(2)] == [0, 0]
    assert {node.name: node.superclass for node in read_descriptions(out).classes} == {"shark": "fish", "fish": "fish"}


def test_rows_are_found_by_name_and_never_shared(tmp_path, skcl, echo):
    root = write_images(tmp_path / "photos", "014.Indigo_Bunting/0.png", "A/0.png", "A-/0.png")
    (out := tmp_path / "descriptions.csv").write_text("name,description\nIndigo Bunting,Blue\nA,Best\n")
    skcl("describe", root, "--out", out, "--model", "m", "--prompt", "{name}")
    assert [(row["name"], row["description"]) for row in rows(out)] == [
        ("Indigo Bunting", "Blue"),
        ("A", "Best"),
        ("A-", "m on A-"),
    ]
    outcome = skcl("describe", write_images(root, "sea otter/0.png", "sea_otter/0.png"), "--out", out)
    assert outcome.status == 2 and "sea otter = sea_otter" in outcome.err

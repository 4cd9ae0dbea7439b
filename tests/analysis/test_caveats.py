"""What happened to a run follows it into `compare` and the report."""

import json
from types import SimpleNamespace

import pytest

from skcl.analysis import run_folders
from skcl.analysis.report import write_report
from tests.support.runs import write_run, write_seeds


@pytest.fixture
def bcl(tmp_path):
    return write_seeds(tmp_path, "bcl", [50, 52, 54])


@pytest.fixture
def told(bcl, compare, tmp_path, undrawn):
    """The caveats of `compare`, and the report's text."""

    def run(*options):
        found = compare("skcl@12", "bcl@12", tmp_path, *options)
        page = write_report([tmp_path], tmp_path / "report")
        return " ".join(found["caveats"]), page.read_text(encoding="utf-8")

    return run


def modes(epochs, mode):
    return {epoch: {"mode": mode} for epoch in epochs}


def test_a_change_of_precision_and_unlike_seeds_and_sides(told, recorded, tmp_path):
    resumed = write_run(tmp_path, "skcl", 0, logged=modes(range(6, 13), "fp32, uncompiled"))
    recorded([resumed], {"environment": {"mode": "bf16, compiled"}})
    write_run(tmp_path, "skcl", 1, logged=modes(range(1, 13), "bf16, uncompiled"))
    for text in told():
        assert "Seed 0 of skcl@12 changed precision on the way: bf16 from epoch 1, then fp32 from epoch 6." in text
        assert "The seeds of skcl@12 differ in precision" in text
        assert "bf16 and fp32 for skcl@12" in text


def test_one_precision_needs_no_note_whatever_was_asked_for(told, tmp_path):
    write_seeds(tmp_path, "skcl", [1, 2, 3], changes={"precision": "fp32"}, logged=modes([3], "fp32, compiled"))
    assert not any("precision" in text for text in told())


@pytest.mark.parametrize(("done", "epoch", "diverged"), [(4, 5, True), (0, 1, True), (6, 5, False)])
def test_a_run_has_diverged_until_it_gets_further(told, tmp_path, done, epoch, diverged):
    write_seeds(tmp_path, "skcl", [51, 55])
    note = write_run(tmp_path, "skcl", 2, done=done).path / "diverged.json"
    note.write_text(json.dumps({"format": 1, "epoch": epoch}))
    for text in told():
        assert ("skcl@12 diverged in 1 of 3 runs. Leaving those out flatters it." in text) is diverged
        assert ("again to go on" in text) is not diverged


def test_a_warning_about_the_data_is_repeated_once(bcl, told, recorded, tmp_path):
    warning = "7 test images are copies of training images."
    recorded([*bcl, write_run(tmp_path, "skcl")], {"data.warnings": [warning]})
    assert [text.count(f"toy: {warning}") for text in told()] == [1, 1]


@pytest.mark.parametrize(
    ("values", "rows", "cost"),
    [
        ({"views": 1}, 12, "skcl takes 1 view of each image a step"),
        ({"extra_epochs": 2}, 14, "skcl takes 3 views of each image a step and 2 extra epochs"),
        ({"stepless": True}, 1, "skcl takes no training steps"),
    ],
)
def test_a_methods_cost_is_told_and_is_no_budget(told, compare, recorded, tmp_path, values, rows, cost):
    recorded(
        [*write_seeds(tmp_path, "skcl", [51, 55], done=rows), write_run(tmp_path, "skcl", 2, done=rows - 1)], values
    )
    assert all(cost in text and "bcl takes 3 views" in text for text in told())
    found = compare("skcl@12", "bcl@12", tmp_path)
    assert (found["n"], found["equal_budget"]) == (2, True)


def test_another_backbone_is_another_budget_and_stands_beside_no_published_figure(told, recorded, tmp_path):
    recorded([write_run(tmp_path, "skcl")], {"backbone": SimpleNamespace(name="resnet18", fingerprint="abcdef0123")})
    caveats, page = told()
    assert "backbone differs (resnet18 abcdef01 and ResNet-32)" in caveats
    assert "toy, resnet18 abcdef01, own recipe" in page
    assert "SKCL" not in (tmp_path / "report/tables/table1.csv").read_text()


def test_an_epoch_chosen_on_validation_images_does_not_flatter(told, monkeypatch, tmp_path):
    write_run(tmp_path, "skcl")
    assert all("on the test set" in text for text in told("--metric", "best"))
    summarise = run_folders.summarise
    monkeypatch.setattr(
        run_folders, "summarise", lambda rows: SimpleNamespace(**vars(summarise(rows)) | {"selected_on": "validation"})
    )
    caveats, page = told("--metric", "best")
    assert "on the test set" not in caveats + page
    assert "Best is chosen on validation images." in page

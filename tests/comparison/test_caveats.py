"""What happened to a run follows it into `compare` and the report."""

import json

import pytest

from skcl.paper.report import write_report
from tests.support.configs import backbone_record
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


def test_a_change_of_precision_and_unlike_seeds_and_sides(told, tmp_path):
    began = {"environment": {"mode": "bf16, compiled"}}
    write_run(tmp_path, "skcl", 0, logged=modes(range(6, 13), "fp32, uncompiled"), fields=began)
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


def test_a_warning_about_the_data_is_repeated_once(told, tmp_path):
    warning = "7 test images are copies of training images."
    write_seeds(tmp_path, "skcl", [51, 55], warnings=[warning])
    assert [text.count(f"toy: {warning}") for text in told()] == [1, 1]


@pytest.mark.parametrize(
    ("variant", "recipe", "rows", "cost"),
    [
        ("ce", "own", 12, "ce takes 1 view of each image a step"),
        ("crt", "own", 42, "crt takes 1 view of each image a step and 30 extra epochs"),
        ("lda", "frozen", 1, "lda takes no training steps"),
    ],
)
def test_a_methods_cost_is_told_and_only_extra_steps_are_budget(
    compare, tmp_path, undrawn, variant, recipe, rows, cost
):
    write_seeds(tmp_path, "bcl", [50, 52, 54], recipe=recipe)
    write_seeds(tmp_path, variant, [51, 55], recipe=recipe, done=rows)
    write_run(tmp_path, variant, 2, recipe=recipe, done=rows - 1)
    found = compare(f"{variant}@12", "bcl@12", tmp_path)
    assert (found["n"], found["equal_budget"]) == (2, variant != "crt")
    page = write_report([tmp_path], tmp_path / "report").read_text(encoding="utf-8")
    assert all(cost in text and "bcl takes 3 views" in text for text in (" ".join(found["caveats"]), page))


def test_another_backbone_is_another_budget_and_stands_beside_no_published_figure(told, tmp_path):
    write_run(tmp_path, "skcl", fields={"backbone": backbone_record()})
    caveats, page = told()
    assert "backbone differs (resnet18 and resnet32)" in caveats
    assert "toy, resnet18, own recipe" in page
    assert "SKCL" not in (tmp_path / "report/tables/table1.csv").read_text()


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        ({"name": "my-copy"}, None),
        ({"fingerprint": "9" * 16}, "resnet18-99999999 and resnet18-abcdef01"),
        ({"input_size": 112}, "resnet18-112px and resnet18-224px"),
    ],
)
def test_a_backbone_is_its_weights_and_size_whatever_its_name(compare, tmp_path, other, difference):
    write_run(tmp_path, "bcl", fields={"backbone": backbone_record()})
    write_run(tmp_path, "skcl", fields={"backbone": backbone_record(**other)})
    found = compare("skcl@12", "bcl@12", tmp_path)
    assert found["equal_budget"] is (difference is None)
    assert found["caveats"] == [f"The budgets differ: backbone differs ({difference})."] * bool(difference)


def test_one_of_two_backbones_is_chosen_by_its_name(compare, refusal, tmp_path):
    for name, gain in (("weak", 3), ("strong", 1)):
        for variant, top1 in (("bcl", 50), ("skcl", 50 + gain)):
            write_run(tmp_path, variant, top1=top1, fields={"backbone": backbone_record(name, fingerprint=name)})
    assert "--backbone strong or --backbone weak" in refusal("skcl@12", "bcl@12", tmp_path)
    found = compare("skcl@12", "bcl@12", tmp_path, "--backbone", "weak")
    assert (found["a"]["name"], found["a"]["backbone"], found["difference"]) == ("skcl", "weak", 3)


def test_a_users_method_shows_its_options_and_none_of_the_settings_that_it_never_reads(bcl, compare, skcl, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import skcl\nclass Margin(skcl.Method):\n"
        "    class Options(skcl.Options):\n        width: float = 1.0\n"
        "    def loss(self, outputs, batch): ...\n"
    )
    mine = f"{tmp_path}/mine.py:Margin"
    write_seeds(tmp_path, mine, [51, 55])
    write_seeds(tmp_path, mine, [52, 57], name="Margin+width=2", changes={"width": 2})
    found = compare("Margin@12", "bcl@12", tmp_path)
    assert found["changed_settings"] == {"method": ["mine.py:Margin", "bcl"], "width": [1, None]}
    assert "budget_differs" not in found["caveat_codes"]
    assert "method mine.py:Margin / bcl, width 1.0 / –." in skcl("compare", "Margin@12", "bcl@12", tmp_path).out
    assert compare("Margin+width=2@12", "Margin@12", tmp_path)["changed_settings"] == {"width": [2, 1]}


def test_an_epoch_chosen_on_validation_images_does_not_flatter(compare, tmp_path, undrawn):
    validated = {epoch: {"validation": 100 - abs(epoch - 3)} for epoch in range(1, 13)}
    for folder, logged in (("on-test", {}), ("validated", validated)):
        for variant, step in (("bcl", 1), ("skcl", 2)):
            write_run(tmp_path / folder, variant, top1=[step * epoch for epoch in range(1, 13)], logged=logged)
        found = compare("skcl@12", "bcl@12", tmp_path / folder, "--metric", "best")
        page = write_report([tmp_path / folder], tmp_path / "report").read_text(encoding="utf-8")
        assert found["difference"] == (3 if logged else 12)
        assert ["on the test set" in text for text in (" ".join(found["caveats"]), page)] == [not logged] * 2
    assert "Best is chosen on validation images." in page

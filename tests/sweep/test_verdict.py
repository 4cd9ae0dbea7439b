"""What the report of a study concludes. Its runs have made-up figures."""

import pytest

from skcl.plan.order import Order
from skcl.sweep.job import Job
from skcl.sweep.overrides import Overrides, overridden
from skcl.sweep.plan import Plan
from skcl.sweep.report import report_study
from skcl.sweep.study import find_study
from tests.support.runs import write_run

# Beyond noise by the plain test, and not by the one that allows for more seeds.
NARROW_GAINS = (1.0, 1.4, 1.8, 1.4)


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    for name in ("curve_figure", "class_group_figure", "class_size_figure"):
        monkeypatch.setattr(f"skcl.report.group_figures.{name}", lambda *_: None)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def answer(out, runs, overrides=None, **keys):
    """The report's first sentence."""
    study = overridden(find_study({"variants": "ce", "epochs": 12} | keys), overrides or Overrides(), None)
    jobs = tuple(Job(Order(run.config(), out, 0), run, 12) for run in runs)
    said = []
    report_study(Plan(study, out, jobs, ()), said.append)
    return next(line for line in said if "On toy" in line)


def pair(out, seeds):
    return [
        write_run(out, variant, seed, 50 + gain, recipe="classic")
        for seed in seeds
        for variant, gain in (("ce", 0), ("la", NARROW_GAINS[seed]))
    ]


def test_only_a_study_that_fixes_its_seeds_gets_the_plain_test(tmp_path):
    runs = pair(tmp_path, range(3))
    assert "beyond seed noise" in answer(tmp_path, runs, seeds=[0, 1, 2])
    assert "cannot tell" in answer(tmp_path, runs)
    assert "cannot tell" in answer(tmp_path, runs, Overrides(seeds=[0, 1, 2]), seeds=[0, 1])
    paused = write_run(tmp_path, "la", 3, done=5, recipe="classic")
    assert "cannot tell" in answer(tmp_path, [*runs, paused], seeds=[0, 1, 2, 3])


def test_seeds_that_are_added_to_the_file_after_a_verdict_are_not_planned(tmp_path):
    runs = pair(tmp_path, range(2))
    assert "cannot tell" in answer(tmp_path, runs, seeds=[0, 1])
    assert "cannot tell" in answer(tmp_path, runs + pair(tmp_path, [2]), seeds=[0, 1, 2])


def grid(out, validated):
    """τ = 2 is the best on the test images, and τ = 0.5 on the validation images."""
    points = {"ce": (50, 50), "la+logit_tau=0.5": (52, 58), "la": (53, 55), "la+logit_tau=2": (56, 51)}
    runs = []
    for name, (test, validation) in points.items():
        variant, _, tau = name.partition("+logit_tau=")
        for seed in range(3):
            rows = {epoch: {"validation": validation} for epoch in range(1, 13)}
            held_out = {"logged": rows, "fields": {"keeps": "validation"}} if validated else {}
            own = {"name": name, "changes": {"logit_tau": tau} if tau else {}, "recipe": "classic"}
            runs.append(write_run(out, variant, seed, test + seed * (test - 50) / 100, **own, **held_out))
    return runs


def test_the_winner_of_a_grid_is_chosen_on_validation_images(tmp_path):
    sentence = answer(tmp_path, grid(tmp_path, validated=True), seeds=[0, 1, 2])
    assert "(logit_tau=0.5) (the best on validation images)" in sentence and "2.02 points" in sentence


def test_without_those_the_winner_of_a_grid_is_said_to_be_flattered(tmp_path):
    sentence = answer(tmp_path, grid(tmp_path, validated=False), seeds=[0, 1, 2])
    assert "(logit_tau=2) (the best of 3 by its test score" in sentence

"""`skcl probe` from images to its page, with a tiny backbone of random weights."""

import json
import shutil

import numpy as np
import pytest

from skcl.errors import UserError
from skcl.paper.probe.evidence import read_probe
from skcl.runs.folder import find_runs

ARMS = ["lda_counts", "graph_prior_counts", "graph_prior_counts_shuffled", "bcl", "skcl", "skcl_shuffled"]


def answered(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def configs(out):
    return {(config.name, config.seed): config for config in (run.config() for run in find_runs(out))}


def test_a_graph_that_helps_is_found_from_images(probe, skcl, made_up, quickly, tmp_path):
    data, graph = made_up
    arguments = ("--graph", graph, "--imbalance", 10, "--seeds", *range(6), "--set", "cached_views=0")
    found = answered(probe(*arguments, "--json", data=data))
    assert found["graph_adds"]["answer"] == "yes"
    assert found["graph_adds"]["graph_share"][ARMS[1]] > 3 * found["graph_adds"]["graph_share"][ARMS[2]]
    assert found["already_known"]["answer"] in ("partly", "largely")
    assert (found["member_sets"], found["subset_per_seed"], list(found["accuracy"])) == ("fine", True, ARMS)

    runs = configs(tmp_path / "out")
    tails = [{runs[arm, seed].data.fingerprint for arm in ARMS} for seed in range(6)]
    assert [len(tail) for tail in tails] == [1] * 6
    assert len(set.union(*tails)) == 6

    compared = answered(
        skcl("compare", f"{ARMS[1]}@1", f"{ARMS[0]}@1", tmp_path / "out", "--metric", "balanced", "--json")
    )
    overall = found["graph_adds"]["groups"]["all"]["over_baseline"]
    assert (compared["n"], compared["equal_budget"]) == (6, True)
    assert compared["seeds_and_images"]["ci95"] == pytest.approx(overall["ci95"])

    [page] = (tmp_path / "out/reports").glob("*/report.html")
    assert str(page) == found.pop("page")
    assert json.loads(page.with_name("probe.json").read_bytes()) == found
    text = page.read_text(encoding="utf-8")
    assert all(words in text for words in ("images lack? Yes", "about frozen features", "has no superclasses"))
    assert len(quickly) == 3
    assert all(figure.legends for figure in quickly)


def test_from_descriptions_uncut_and_resumed(probe, quickly, tmp_path):
    rows = ["ant,small,six legs", "bee,small,six legs wings", "cat,small,fur legs"]
    rows += ["dog,large,fur tail", "elk,large,antlers fur", "fox,large,red fur tail"]
    (descriptions := tmp_path / "descriptions.csv").write_text("\n".join(["name,superclass,description", *rows]))
    arguments = ("--descriptions", descriptions, "--encoder", "tfidf", "--set", "graph_weight=0.5", "shrinkage=0.3")
    first = probe(*arguments)
    assert first.status == 0, first.err
    assert "3. Does SKCL's loss make use of it?\n   Not shown." in first.out
    assert "over the test images alone, and more seeds cannot narrow it" in first.out

    runs = configs(tmp_path / "out")
    assert [runs[arm, 0].options.get("graph_weight") for arm in ARMS] == [None, None, None, 0, 0.5, 0.5]
    assert [runs[arm, 0].options.get("shrinkage") for arm in ARMS] == [0.3] * 3 + [None] * 3
    assert [arm for arm in ARMS if runs[arm, 0].settings.shuffle_graph] == [ARMS[2], ARMS[5]]
    assert (runs["skcl", 0].options["coarse_head"], runs["skcl", 0].options["member_sets"]) == (True, "level")

    [lost] = (tmp_path / "out").glob("*/*/skcl@1/seed1")
    shutil.rmtree(lost)
    again = probe(*arguments)
    assert "11 done" in again.out
    assert again.out.partition("1. Does")[2] == first.out.partition("1. Does")[2]

    descriptions.write_text(descriptions.read_text().replace("antlers", "wings"))
    refused = probe(*arguments)
    assert refused.status == 2
    assert "differs in graph" in refused.err
    assert "--name" not in refused.err


@pytest.mark.long
def test_runs_on_other_images_are_not_set_side_by_side(probe, made_up, quickly, tmp_path):
    data, graph = made_up
    for size in (8, 9):
        arguments = ("--graph", graph, "--set", "cached_views=0", "--max-per-class", size)
        assert probe(*arguments, data=data).status == 0
    first, second = (
        {arm: find_runs(next(cut.glob(f"*/{arm}@1"))) for arm in ARMS} for cut in tmp_path.glob("out/birds*")
    )
    assert read_probe(first)[1].seeds == [0, 1]
    with pytest.raises(UserError, match="seed 0 differ in their images"):
        read_probe(first | {arm: second[arm] for arm in ARMS[:3]})


def test_a_run_that_fails_leaves_no_answer(probe, small_data, quickly, monkeypatch, tmp_path):
    monkeypatch.setattr("skcl.methods.skcl.SKCL.loss", lambda _, outputs, batch: outputs.logits.sum() * np.nan)
    outcome = probe("--graph", small_data[1], "--json")
    assert (outcome.status, outcome.out) == (1, "")
    assert "6 of 12 runs failed" in outcome.err
    assert not (tmp_path / "out/reports").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give one of the two"),
        (("--graph", "cifar10", "--descriptions", "d.csv"), "Give one of the two"),
        (("--graph", "cifar10", "--encoder", "tfidf"), "already encoded"),
        (("--graph", "cifar10", "--seeds", 3, 3), "two or more --seeds"),
        (("--graph", "cifar10", "--set", "shuffle_graph=true"), "cannot change shuffle_graph"),
        (("--graph", "cifar10"), "The graph lacks these classes: ant"),
        (("--descriptions", "absent.csv"), "absent.csv"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(probe, tmp_path, arguments, message):
    outcome = probe(*arguments)
    assert (outcome.status, (tmp_path / "out").exists()) == (2, False)
    assert message in outcome.err


@pytest.mark.long
def test_with_worker_processes_only_the_json_is_on_standard_output(probe, small_data, tmp_path):
    outcome = probe("--graph", small_data[1], "--json")
    assert answered(outcome)["seeds"] == [0, 1]
    assert "12 done" in outcome.err
    assert len(list((tmp_path / "out/reports").glob("*/figures/*.png"))) == 3

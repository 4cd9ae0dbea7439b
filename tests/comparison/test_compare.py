import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from skcl.paper.results import PAPER_TABLE, paper_runs_like
from skcl.runs.lock import holding
from tests.support.comparing import caveat_text
from tests.support.configs import COUNTS, WITH_GRAPH, run_config
from tests.support.runs import write_lucky_pair, write_run, write_seeds


@pytest.fixture
def runs(tmp_path):
    """bcl@12 with three seeds."""
    write_seeds(tmp_path, "bcl", [50, 52, 54])
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "difference", "interval"),
    [
        ("skcl_full05@300 concutmix@300 --recipe official --metric best", 0.23, [-0.16, 0.62]),
        ("skcl_full05@300 concutmix@300 --recipe official --metric half_a", -0.31, None),
        ("skcl_full05@300 concutmix@300 --metric Half-B", 0.73, None),
        ("skcl@300 bcl@300 --recipe own --dataset CIFAR-100-LT", -0.56, [-2.83, 1.71]),
    ],
)
@pytest.mark.parametrize("source", ["--paper", PAPER_TABLE])
def test_the_papers_comparisons(compare, source, arguments, difference, interval):
    found = compare(*arguments.split(), source)
    assert (found["n"], found["equal_budget"]) == (3, True)
    assert found["difference"] == pytest.approx(difference, abs=0.005)
    assert interval is None or found["ci95"] == pytest.approx(interval, abs=0.005)


def test_the_printed_answer(skcl):
    text = skcl("compare", "skcl_full05@300", "concutmix@300", "--paper", "--metric", "best").out
    for part in ("+0.05", "+0.35", "+0.28", "-0.16 to +0.62", "within seed noise", "6 paired seeds would resolve"):
        assert part in text
    assert "chosen on the test set" in text
    assert "skcl did not measure them" in text


@pytest.mark.parametrize(
    ("figures", "outcome"),
    [
        ([51, 53.1, 54.9], "better"),
        ([49, 50.9, 53.1], "worse"),
        ([51, 51, 54.5], "unresolved"),
        ([51, 53, 55], "none"),
        ([51], "none"),
    ],
)
def test_verdicts_come_from_the_pairs(compare, runs, figures, outcome):
    write_seeds(runs, "skcl", figures)
    found = compare("skcl@12", "bcl@12", runs)
    assert found["outcome"] == outcome
    assert (found["ci95"] is None) == (outcome == "none")


def test_seeds_pair_by_number_and_the_rest_are_named(compare, runs):
    for seed, top1 in {2: 55, 1: 54, 7: 99}.items():
        write_run(runs, "skcl", seed, top1)
    found = compare("skcl@12", "bcl@12", runs)
    assert {row["seed"]: row["difference"] for row in found["seeds"]} == {1: 2, 2: 1}
    assert found["caveat_codes"] == ["seeds_left_out"] * 2
    assert [text[-2] for text in found["caveats"]] == ["7", "0"]


def test_no_shared_seed(refusal, runs):
    write_run(runs, "skcl", 5)
    assert "add --unpaired" in refusal("skcl@12", "bcl@12", runs)


def test_unpaired_runs_are_compared_by_welchs_test(compare, skcl, runs):
    for seed, top1 in {5: 57, 6: 58}.items():
        write_run(runs, "skcl", seed, top1)
    found = compare("skcl@12", "bcl@12", runs, "--unpaired")
    expected = stats.ttest_ind([57, 58], [50, 52, 54], equal_var=False).confidence_interval()
    assert found["ci95"] == pytest.approx(list(expected))
    assert (found["paired"], found["n"], found["difference"], found["a"]["scores"]) == (False, 0, 5.5, [57, 58])
    assert "2 runs of A and 3 of B, unpaired" in skcl("compare", "skcl@12", "bcl@12", runs, "--unpaired").out


def test_equal_differences_give_no_interval(skcl, runs):
    write_seeds(runs, "skcl", [51, 53, 55])
    assert "+1.00, no interval" in skcl("compare", "skcl@12", "bcl@12", runs).out


@pytest.mark.parametrize(
    ("figures", "ruled_out", "words"),
    [
        ([50.05, 52, 53.98], [True, True], "There is no gain as large as 0.3, and no such loss"),
        ([49, 51.1, 53], [True, False], "There is no gain as large as 0.3: over seeds, the gain is at most -0.82"),
        ([51, 53.1, 55], [False, True], "The gain is larger than 0.3"),
        ([51, 51, 54], [False, False], "A gain of 0.3 is not ruled out"),
        ([50, 52, 54], [None, None], "neither shown nor ruled out"),
    ],
)
def test_a_margin(compare, runs, figures, ruled_out, words):
    write_seeds(runs, "skcl", figures)
    found = compare("skcl@12", "bcl@12", runs, "--margin", 0.3, "--planned")
    assert [found["margin"]["gain_ruled_out"], found["margin"]["loss_ruled_out"]] == ruled_out
    assert words in found["verdict"]


def test_a_gain_that_the_test_images_could_explain(compare, skcl, tmp_path):
    write_lucky_pair(tmp_path)
    found = compare("skcl@12", "bcl@12", tmp_path, "--margin", 1, "--planned")
    both = found["seeds_and_images"]
    assert (both["score"], both["images"], both["difference"]) == ("balanced", 600, pytest.approx(found["difference"]))
    assert both["ci95"][0] < 0 < found["ci95"][0] < found["ci95"][1] < 1 < both["ci95"][1]
    assert found["margin"]["gain_ruled_out"] is False
    for words in ("Better", "may not hold on other images", "The seeds alone would rule out a gain of 1"):
        assert words in found["verdict"]
    assert [(row["class"], row["difference"]) for row in found["classes"][::5]] == [("ant", 6), ("fox", -3)]
    text = skcl("compare", "skcl@12", "bcl@12", tmp_path).out
    for words in ("Over seeds and 600 test images", "2 gained and 1 lost", "None is beyond noise"):
        assert words in text
    assert compare("skcl@12", "bcl@12", tmp_path, "--metric", "few")["seeds_and_images"]["difference"] == -1.5


def test_a_gain_that_holds_on_other_images(skcl, tmp_path):
    write_lucky_pair(tmp_path, gained=40)
    text = skcl("compare", "skcl@12", "bcl@12", tmp_path).out
    assert "It holds when the draw of the test images is counted too" in text
    assert "over the classes: ant +40.0." in text


def test_images_are_not_paired_across_other_data_or_stale_predictions(compare, tmp_path):
    stale = write_lucky_pair(tmp_path)[0].scores_file("test")
    write_seeds(tmp_path, "adapt", [51, 52], fingerprint="f")
    assert compare("adapt@12", "bcl@12", tmp_path)["seeds_and_images"] is None
    with np.load(stale) as stored:
        np.savez(stale, **dict(stored) | {"epoch": 11})
    found = compare("skcl@12", "bcl@12", tmp_path)
    assert (found["n"], found["seeds_and_images"], found["classes"]) == (8, None, [])
    assert "run_damaged" in found["caveat_codes"]


def test_seeds_with_their_own_long_tail_are_one_experiment(compare, tmp_path):
    tails = {
        "fingerprint": str,
        "subset_seed": int,
        "changes": lambda seed: {"subset_per_seed": True},
        "counts": lambda seed: COUNTS | {"ant": 5 if seed % 2 else 300},
    }
    write_lucky_pair(tmp_path, **tails)
    perfect = (np.repeat(np.arange(6), 100),) * 2
    write_run(tmp_path, "adapt", 1, fingerprint="other", predictions=perfect, changes={"subset_per_seed": True})
    found = compare("skcl@12", "bcl@12", tmp_path, "--metric", "few")
    assert (found["n"], found["equal_budget"], found["caveat_codes"]) == (8, True, ["best_of_several"])
    # Few is elk and fox on even seeds, and ant too on odd ones.
    assert found["seeds_and_images"]["difference"] == pytest.approx((-3 / 2 + 3 / 3) / 2)
    assert "(on these seeds: 1)" in caveat_text(compare("adapt@12", "bcl@12", tmp_path), "budget_differs")


@pytest.mark.parametrize(
    ("options", "equal_budget", "caveat"),
    [
        ({"epochs": 20}, False, "epochs differ (20 and 12)"),
        ({"recipe": "official"}, False, "recipe differs (official and own)"),
        ({"dataset": "other", "fingerprint": "f"}, False, "data differs (other and toy)"),
        ({"fingerprint": "f"}, False, "other images or another subset"),
        ({"changes": {"batch_size": 64}}, False, "batch_size differs (64 and 256)"),
        ({"changes": {"compile": "false"}}, True, "compile differs (false and auto)"),
        ({"fields": {"trials": 8}}, False, "tuning trials differs (8 and 0)"),
        ({"changes": {"drop_divisor": 100}}, False, "drop_divisor differs (100.0 and 10.0)"),
        (
            {"validation_images": 30, "validation_fingerprint": "f" * 16},
            False,
            "split differs (30 images ffffffff and none)",
        ),
        ({"engine": "official", "changes": {"workers": 2, "compile": False}}, True, "engine differs"),
    ],
)
def test_unlike_sides_get_a_caveat(compare, runs, options, equal_budget, caveat):
    write_seeds(runs, "concutmix", [51, 52, 56], **options)
    found = compare(f"concutmix@{options.get('epochs', 12)}", "bcl@12", runs)
    assert found["equal_budget"] is equal_budget
    assert ("budgets differ" in found["verdict"]) is not equal_budget
    assert sum(caveat in told for told in found["caveats"]) == 1


def test_another_subset_is_named(compare, tmp_path):
    write_run(tmp_path, "bcl", subset_seed=0)
    write_run(tmp_path, "skcl", subset_seed=3, fingerprint="f")
    assert "subset seed 3 and 0" in caveat_text(compare("skcl@12", "bcl@12", tmp_path), "budget_differs")


def test_unfinished_and_damaged_runs_are_told_and_not_counted(compare, runs):
    write_run(runs, "skcl", 0, 51)
    paused = write_run(runs, "skcl", 1, 99, done=5)
    write_run(runs, "skcl", 2, 99).metrics_file.write_text("{}\n")
    write_run(runs, "skcl", 3, 99).config_file.write_text("{")
    with holding(paused):
        found = compare("skcl@12", "bcl@12", runs)
    assert (found["n"], found["difference"]) == (1, 1)
    assert "training now" in caveat_text(found, "run_unfinished")
    assert found["caveat_codes"].count("run_damaged") == 2


def test_a_side_that_is_only_paused(refusal, runs):
    write_run(runs, "skcl", done=5)
    assert "unfinished" in refusal("skcl@12", "bcl@12", runs)


def test_a_copied_run_counts_once(compare, runs, tmp_path_factory):
    write_seeds(runs, "skcl", [51, 54, 54])
    copy = shutil.copytree(runs, tmp_path_factory.mktemp("copy") / "runs")
    assert compare("skcl@12", "bcl@12", runs, runs / "toy")["caveats"] == []
    found = compare("skcl@12", "bcl@12", runs, copy)
    assert found["n"] == 3
    assert found["caveat_codes"] == ["run_duplicate"] * 6


def test_unlike_settings_of_one_name_are_never_pooled(compare, refusal, runs):
    write_run(runs, "skcl", 0, 51)
    write_run(runs / "small", "skcl", 1, 60, changes={"batch_size": 64})
    assert "skcl+batch_size=64@12" in refusal("skcl@12", "bcl@12", runs)
    found = compare("skcl+batch_size=64@12", "bcl@12", runs)
    assert (found["n"], found["difference"], found["equal_budget"]) == (1, 8, False)


def test_engines_are_chosen_for_both_sides_or_for_each(compare, refusal, runs):
    write_run(runs, "skcl", top1=51)
    write_run(runs, "skcl", top1=43, engine="official")
    write_run(runs, "bcl", top1=40, engine="official")
    assert "--engine native or --engine official" in refusal("skcl@12", "bcl@12", runs)
    assert compare("skcl@12", "bcl@12", "--engine", "official", runs)["difference"] == 3
    assert compare("bcl@12", "bcl@12", runs, "--engine", "native/official")["difference"] == 10


def test_the_papers_runs_are_never_pooled_with_the_users(compare, refusal, tmp_path):
    for variant, top1 in {"bcl": 50, "skcl": 57}.items():
        write_run(tmp_path, variant, 0, top1, epochs=300, dataset="cifar100-lt")
    asked = (tmp_path, "--paper", "--dataset", "cifar100-lt")
    assert "--source paper or --source runs" in refusal("skcl@300", "bcl@300", *asked)
    assert compare("skcl@300", "bcl@300", *asked, "--source", "runs")["difference"] == 7
    across = compare("bcl@300", "bcl@300", *asked, "--source", "runs/paper")
    assert across["difference"] == pytest.approx(50 - 50.26)
    assert "sources_differ" in across["caveat_codes"]
    assert across["equal_budget"] is None


def test_edges_chosen_on_half_b_are_compared_on_half_a(compare, refusal, runs):
    write_run(runs, "edges_redundant", top1=60, scores={"half_a": 51}, fields=WITH_GRAPH)
    found = compare("edges_redundant@12", "bcl@12", runs)
    assert (found["metric"], found["difference"]) == ("half_a", 1)
    assert "--metric half_a" in refusal("bcl@12", "edges_redundant@12", runs, "--metric", "best")


def test_edges_chosen_on_validation_images_are_compared_on_the_whole_test_set(compare, tmp_path):
    for variant in ("edges_random", "skcl"):
        write_run(tmp_path, variant, validation_images=30, validation_fingerprint="f" * 16, fields=WITH_GRAPH)
    found = compare("edges_random@12", "skcl@12", tmp_path)
    assert (found["metric"], found["caveats"]) == ("balanced", [])


def test_a_changed_variant_goes_by_its_name(compare, runs):
    write_run(runs, "bcl", top1=53, name="bcl+temperature=0.2", changes={"temperature": 0.2})
    found = compare("bcl+temperature=0.2@12", "bcl@12", runs)
    assert (found["difference"], found["changed_settings"]) == (3, {"temperature": [0.2, 0.1]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("skcl bcl@300 --paper", "VARIANT@EPOCHS"),
        ("skcll@300 bcl@300 --paper", "Did you mean 'skcl'"),
        ("skcl@30 bcl@300 --paper", "It has: skcl@300"),
        ("skcl@300 bcl@300 --paper", "--dataset cifar10-lt or --dataset cifar100-lt"),
        ("skcl@300 bcl@300 --paper --recipe official", "It has: own"),
        ("skcl@300 bcl@300 --paper --dataset cifar10-lt --metric few", "no figures for few"),
        ("skcl@300 bcl@300 --paper --metric top7", "Unknown metric"),
        ("skcl_ls@200 skcl_ls@200 --paper", "the same runs"),
        ("skcl@300 bcl@300", "--paper"),
        ("skcl@300 bcl@300 --paper --margin 0", "above 0"),
        ("skcl@300 bcl@300 --paper --column seed=trial", "none is named"),
        ("skcl@300 bcl@300 nowhere", "There is no nowhere"),
    ],
)
def test_mistakes(refusal, arguments, message):
    assert message in refusal(*arguments.split())


def test_no_torch_is_loaded(runs):
    write_run(runs, "skcl")
    script = f"""
import sys
from skcl.cli import main
main(["--help"])
main(["compare", "skcl@12", "bcl@12", {str(runs)!r}, "--paper"])
assert "matplotlib" not in sys.modules
import skcl.cli.report, skcl.cli.redundancy
assert "torch" not in sys.modules
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_the_papers_runs_stand_only_beside_their_like():
    def like(**options):
        return paper_runs_like(run_config("bcl", **{"epochs": 300, "dataset": "cifar10-lt"} | options))

    assert [(run["last10"], run["few"]) for run in like()] == [(83.27, None), (83.65, None), (83.68, None)]
    assert like(changes={"workers": 1}) == like()
    assert like(epochs=200) == like(changes={"batch_size": 64}) == []

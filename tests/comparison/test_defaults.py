"""Comparisons that mislead unless the defaults are right."""

import numpy as np
import pytest

import skcl
from skcl.api.report import write_report
from skcl.cli.results import print_results
from skcl.runs.config import PosthocRecord
from tests.support.comparing import caveat_text
from tests.support.configs import COUNTS
from tests.support.images import picture
from tests.support.runs import write_run, write_seeds

VALIDATED = {"validation_images": 30, "validation_fingerprint": "f" * 16}


def on_validation(figure):
    return {"logged": {epoch: {"validation": figure} for epoch in range(1, 13)}, **VALIDATED}


@pytest.fixture
def train(tiny_backbone, tmp_path):
    generator = np.random.default_rng(0)
    splits = [np.repeat(np.arange(3), counts) for counts in ((12, 6, 3), (10, 10, 10))]
    data = skcl.Data(*((np.array([picture(label, generator, 16) for label in part]), part) for part in splits))
    options = {"backbone": tiny_backbone, "epochs": 2, "seeds": [0, 1], "out": tmp_path, "progress": False}
    return lambda method: skcl.train(method, data, device="cpu", batch_size=8, **options)


def test_five_passes_an_epoch_are_no_equal_budget(train):
    class FivePasses(skcl.Method):
        def sample(self, labels, generator):
            return np.tile(generator.permutation(len(labels)), 5)

        def loss(self, outputs, batch):
            return -(outputs.logits.log_softmax(dim=1) * batch.target).sum(dim=1).mean()

    plain = train("ce")
    found = skcl.compare(train(FivePasses), plain).to_dict()
    assert found["equal_budget"] is False
    assert (found["a"]["images_drawn"], found["b"]["images_drawn"]) == (210, 42)
    assert "images drawn" in caveat_text(found, "budget_differs")
    assert skcl.compare(skcl.rescore(plain, "posthoc_la", progress=False), plain).equal_budget is True


def test_seeds_that_agree_still_end_training_with_an_interval(train, capsys):
    runs = train("lda")
    print_results([run.folder for run in runs])
    low, high = skcl.evaluate(runs[0]).metrics["balanced"].ci95
    text = capsys.readouterr().out
    assert f"{low:.2f} to {high:.2f}" in text and "± SD" not in text


def test_the_spending_of_a_users_method_that_was_not_recorded_is_unknown(compare, tmp_path):
    write_seeds(tmp_path, "ce", [50, 52])
    write_seeds(tmp_path, "ce", [60, 63], name="Mine", fields={"code": {"method_source": "0" * 16}})
    found = compare("Mine@12", "ce@12", tmp_path)
    assert (found["equal_budget"], found["caveat_codes"]) == (None, ["budget_unknown"])


def test_an_imbalanced_test_set_does_not_hide_a_gain_on_rare_classes(compare, tmp_path):
    for variant, top1, balanced in (("ce", [80, 81, 79], [50, 51, 52]), ("la", [81, 80, 79.5], [64, 65.5, 66])):
        for seed in range(3):
            write_run(tmp_path, variant, seed, top1[seed], scores={"balanced": balanced[seed]})
    found = compare("la@12", "ce@12", tmp_path)
    assert (found["metric"], found["outcome"], round(found["difference"])) == ("balanced", "better", 14)
    assert compare("la@12", "ce@12", tmp_path, "--metric", "top1")["outcome"] == "unresolved"


def test_validation_chooses_the_winner_of_a_grid(compare, tmp_path):
    write_seeds(tmp_path, "ce", [50, 52, 54], **on_validation(50))
    for rate, test, validation in ((0.01, [51, 54, 55], 70), (0.3, [60, 63, 64], 60)):
        grid = {"name": f"la+learning_rate={rate}", "changes": {"learning_rate": rate}}
        write_seeds(tmp_path, "la", test, **grid, **on_validation(validation))
    found = compare("la@12", "ce@12", tmp_path)
    assert found["a"]["name"] == "la+learning_rate=0.01" and "chosen_on_validation" in found["caveat_codes"]
    flattered = compare("la+learning_rate=0.3@12", "ce@12", tmp_path)
    assert "la+learning_rate=0.01" in caveat_text(flattered, "best_of_several")
    there = compare("la@12", "ce@12", tmp_path, "--metric", "validation")
    assert (there["split"], there["difference"], there["outcome"]) == ("validation", 20, "none")


def test_the_half_that_chose_the_papers_variant_gives_no_verdict(compare):
    found = compare("skcl_full05@300", "concutmix@300", "--paper", "--metric", "half_b")
    assert found["p"] < 0.05 and found["outcome"] == "none"
    assert "chosen_on_these_images" in found["caveat_codes"] and "half A" in found["verdict"]


def test_the_best_of_several_is_corrected_even_if_only_its_own_folder_is_named(tmp_path):
    baseline, best = write_seeds(tmp_path, "ce", [50, 52, 54]), write_seeds(tmp_path, "la", [51, 53.1, 54.9])
    sides = best[0].path.parent, baseline[0].path.parent
    alone = skcl.compare(*sides).to_dict()
    for variant in ("focal", "ldam_drw"):
        write_seeds(tmp_path, variant, [50, 53, 54])
    picked, planned = skcl.compare(*sides).to_dict(), skcl.compare(*sides, planned=True).to_dict()
    assert [one["outcome"] for one in (alone, picked, planned)] == ["better", "unresolved", "better"]
    assert (picked["level"], picked["p"], planned["level"]) == (alone["level"] / 3, alone["p"], 0.05)
    assert picked["caveat_codes"] == planned["caveat_codes"] == ["best_of_several"]


def test_only_a_planned_study_takes_the_plain_test(compare, tmp_path):
    write_seeds(tmp_path, "ce", [50, 52, 54])
    write_seeds(tmp_path, "la", [51, 53.3, 54.7])
    open_ended, planned = compare("la@12", "ce@12", tmp_path), compare("la@12", "ce@12", tmp_path, "--planned")
    assert (open_ended["outcome"], planned["outcome"]) == ("unresolved", "better")
    assert (open_ended["p"], open_ended["ci95"]) == (planned["p"], planned["ci95"])
    assert open_ended["seeds_needed"] > 3


@pytest.mark.parametrize(
    "other",
    [
        {"counts": {name + "s": count for name, count in COUNTS.items()}},
        {"test_fingerprint": "other"},
        {"predictions": (np.arange(60) % 6,) * 2},
    ],
    ids=["classes", "pixels", "labels"],
)
def test_other_classes_or_test_images_give_no_verdict(compare, tmp_path, other):
    write_seeds(tmp_path, "ce", [50, 52, 54], test_fingerprint="one")
    write_seeds(tmp_path, "la", [60, 62.1, 64], **{"fingerprint": "f", "test_fingerprint": "one"} | other)
    found = compare("la@12", "ce@12", tmp_path)
    assert (found["outcome"], found["seeds_and_images"], found["classes"]) == ("none", None, [])
    assert "other_test_images" in found["caveat_codes"] and "above" not in found["verdict"]


def test_another_number_of_processes_is_told(compare, tmp_path):
    write_seeds(tmp_path, "ce", [50, 52])
    write_seeds(tmp_path, "la", [51, 55], logged={epoch: {"processes": 4} for epoch in range(1, 13)})
    assert "4 for la@12" in caveat_text(compare("la@12", "ce@12", tmp_path), "processes")


def test_a_rescored_run_meets_the_epoch_that_it_was_made_from(compare, refusal, tmp_path, undrawn):
    for seed in range(2):
        write_run(tmp_path, "ce", seed, [40] * 99 + [50], epochs=100)
        rescored = {"name": "ce+tau_norm", "fields": {"posthoc": PosthocRecord("tau_norm", {})}}
        spent = {1: {"steps": 300, "images": 100 * sum(COUNTS.values())}}
        write_run(tmp_path, "ce", seed, 51 + seed, epochs=100, logged=spent, **rescored)
    found = compare("ce+tau_norm@100", "ce@100", tmp_path)
    assert (found["difference"], found["epoch"], found["equal_budget"]) == (1.5, "last", True)
    assert "rescored" in refusal("ce+tau_norm@100", "ce@100", tmp_path, "--metric", "last10")
    page = write_report([tmp_path], tmp_path / "report").read_text(encoding="utf-8")
    assert "+1.50" in page and "+10.50" not in page


def test_every_key_of_json_output_1_is_kept(compare, tmp_path):
    write_seeds(tmp_path, "ce", [50, 52, 54])
    write_seeds(tmp_path, "la", [51, 54, 54])
    found = compare("la@12", "ce@12", tmp_path, "--margin", 1)
    released = {
        "": "format a b metric paired n difference ci95 sd p seeds_needed seeds_and_images margin equal_budget seeds "
        "changed_settings verdict caveats classes",
        "a": "name epochs source dataset recipe engine backbone mean scores",
        "seeds_and_images": "score images difference ci95 p",
        "margin": "points gain_ruled_out loss_ruled_out",
        "seeds": "seed a b difference",
        "classes": "class images a b difference holm_p",
    }
    for key, names in released.items():
        part = found.get(key, found)
        assert (part[0] if isinstance(part, list) else part).keys() >= set(names.split())
    assert found == skcl.compare("la@12", "ce@12", paths=tmp_path, margin=1).to_dict()

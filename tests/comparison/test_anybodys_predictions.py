"""`skcl.evaluate` and `skcl.compare` on arrays, and on tables with a row for each image."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

from skcl import Scores, UserError, evaluate
from skcl import compare as compare_sides
from skcl.api.report import write_report

NAMES, COUNTS = ["ant", "bee", "<b>cat", "dog", "elk", "fox"], [300, 150, 60, 25, 10, 4]
LABELS = np.repeat(np.arange(6), [60, 40, 30, 20, 20, 20])
IMAGES = np.array([f"{index}.png" for index in range(len(LABELS))])


def models(lead):
    generator = np.random.default_rng(round(10 * lead))
    logits = (lead * np.eye(6)[LABELS] + generator.normal(size=(len(LABELS), 6)) for _ in range(4))
    return [Scores(one, LABELS, class_names=NAMES, class_counts=COUNTS, names=IMAGES) for one in logits]


GOOD, POOR = models(3), models(1)


def write_table(path, sides, with_logits=True, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, **dialect)
        outputs = [f"logit_{name}" for name in NAMES] * with_logits
        table.writerow(["variant", "seed", "image", "label", "prediction", "train_count", *outputs])
        for variant, seeds in sides.items():
            for seed, one in enumerate(seeds):
                for row in np.random.default_rng(seed).permutation(len(LABELS)):
                    answer = [IMAGES[row], NAMES[LABELS[row]], NAMES[one.predictions[row]], COUNTS[LABELS[row]]]
                    table.writerow([variant, seed, *answer, *one.logits[row].tolist() * with_logits])
    return path


def test_evaluate_gives_each_metric_with_its_interval_and_each_class():
    result = evaluate(POOR[0])
    found = json.loads(json.dumps(result.to_dict()))
    assert found["images"] == 190
    assert found["top1"]["value"] == pytest.approx(100 * (POOR[0].predictions == LABELS).mean())
    for name in ("balanced", "top1", "top5", "few", "macro_f1", "nll", "ece"):
        assert found[name]["ci95"][0] < found[name]["value"] < found[name]["ci95"][1]
    assert np.mean([row["accuracy"]["value"] for row in found["classes"]]) == pytest.approx(found["balanced"]["value"])
    assert "<b>cat" in str(result) and "&lt;b&gt;cat" in result._repr_html_()
    assert evaluate(Scores(POOR[0].predictions, LABELS)).to_dict()["nll"] is None


@pytest.mark.parametrize(("metric", "sign"), [(None, 1), ("macro_f1", 1), ("nll", -1)])
def test_scores_get_both_intervals_and_the_classes_whichever_way_the_metric_points(metric, sign):
    result = compare_sides(GOOD, POOR, metric=metric)
    found = result.to_dict()
    assert (result.outcome, np.sign(result.difference), result.equal_budget) == ("better", sign, None)
    assert np.ptp(found["seeds_and_images"]["ci95"]) >= np.ptp(found["ci95"]) - 1e-9
    assert {row["class"] for row in found["classes"]} == set(NAMES)
    assert compare_sides(POOR, GOOD, metric=metric).outcome == "worse"


def test_images_and_classes_meet_by_name():
    order = np.random.default_rng(0).permutation(len(LABELS))
    known = {"class_names": NAMES[::-1], "class_counts": COUNTS[::-1], "names": IMAGES[order]}
    shuffled = [Scores(one.logits[order, ::-1], 5 - LABELS[order], **known) for one in POOR]
    expected, found = (compare_sides(GOOD, side).to_dict() for side in (POOR, shuffled))
    assert found["seeds_and_images"]["ci95"] == pytest.approx(expected["seeds_and_images"]["ci95"])
    assert found["classes"] == expected["classes"]
    with pytest.raises(UserError, match="not of the same images"):
        compare_sides(GOOD, [Scores(one.logits[order], LABELS[order]) for one in POOR])


def test_one_model_a_side_gets_the_interval_over_images_and_no_verdict_on_seeds():
    found = compare_sides(GOOD[0], POOR[0]).to_dict()
    assert (found["outcome"], found["ci95"]) == ("none", None)
    assert found["seeds_and_images"]["ci95"][0] > 0 and "seeds_not_covered" in found["caveat_codes"]


def test_numbers_pair_by_position_or_by_seed():
    a, b = np.array([0.51, 0.535, 0.55]), [0.5, 0.52, 0.545]
    assert compare_sides(a, b).p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert compare_sides({7: 3, 2: 9}, {2: 8, 7: 0, 1: 99}).difference == 2
    assert compare_sides(a, b[:2], unpaired=True).p == pytest.approx(stats.ttest_ind(a, b[:2], equal_var=False).pvalue)


@pytest.mark.parametrize(
    ("a", "b", "options", "cause"),
    [
        ([1, 2], [1], {}, "pair by position"),
        ([], [], {}, "a is empty"),
        ([1, 2], [1, np.nan], {}, "b holds NaN"),
        (GOOD[0].logits, POOR[0].logits, {}, "skcl.Scores"),
        ([GOOD[0], 1], [1, 2], {}, "one kind"),
        (GOOD, POOR, {"metric": "half_a"}, "Give metric one of"),
        ([0.5, 0.6], [0.4, 0.6], {"metric": "top1"}, "unit='fraction'"),
    ],
)
def test_mistakes_name_the_argument(a, b, options, cause):
    with pytest.raises(UserError, match=cause):
        compare_sides(a, b, **options)


@pytest.mark.parametrize(("with_logits", "metric", "separator"), [(True, "nll", ","), (False, "few", ";")])
def test_a_table_of_predictions_gives_what_the_arrays_give(compare, tmp_path, with_logits, metric, separator):
    path = write_table(tmp_path / "all.csv", {"mine": GOOD, "ce": POOR}, with_logits, delimiter=separator)
    found, expected = (
        compare("mine", "ce", path, "--metric", metric),
        compare_sides(GOOD, POOR, metric=metric).to_dict(),
    )
    assert (found["outcome"], found["ci95"]) == (expected["outcome"], pytest.approx(expected["ci95"]))
    assert found["seeds_and_images"]["ci95"] == pytest.approx(expected["seeds_and_images"]["ci95"])
    assert found["classes"] == expected["classes"]


def test_a_table_of_predictions_gets_the_report(tmp_path, undrawn):
    path = write_table(tmp_path / "all.csv", {"mine": GOOD, "ce": POOR}, with_logits=False)
    page = write_report([path], tmp_path / "report").read_text(encoding="utf-8")
    low, high = compare_sides(GOOD, POOR).to_dict()["seeds_and_images"]["ci95"]
    assert f"{low:.2f}" in page and f"{high:.2f}" in page and "&lt;b&gt;cat" in page


def test_one_file_a_model_under_other_headings(compare, tmp_path):
    for name, side in (("mine", GOOD), ("theirs", POOR)):
        for seed, one in enumerate(side):
            rows = "".join(f"{label},{prediction}\n" for label, prediction in zip(LABELS, one.predictions, strict=True))
            (tmp_path / f"{name}_seed{seed}.csv").write_text("y_true,Guess\n" + rows)
    found = compare("mine", "theirs", *tmp_path.glob("*.csv"), "--column", "prediction=Guess")
    assert found["ci95"] == pytest.approx(compare_sides(GOOD, POOR).ci95)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,label,prediction\nx,a,a\nx,b,a\n", "line 3"),
        ("label,prediction\na,a\nb,\n", "line 3"),
        ("label,prediction\ncat,0\ndog,1\n", "both as names"),
        ("label,logit_a,logit_b\na,1,oops\n", "line 2"),
        ("label,logit_a,logit_b\nc,1,2\n", "logit_c"),
        ("label,prediction,logit_a,logit_b\na,a,1,2\n", "highest output"),
        ("label,prediction,split\na,a,train\n", "no row of a test image"),
    ],
)
def test_mistakes_in_a_table(refusal, tmp_path, text, cause):
    (path := tmp_path / "mine.csv").write_text(text)
    assert cause in refusal("mine", "other", path)

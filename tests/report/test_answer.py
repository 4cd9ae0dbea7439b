"""The first screen: a sentence, a chart, and each caveat once. Its verdicts are those of `skcl compare`."""

import re

import numpy as np
import pytest

import skcl as package
from skcl.comparison.groups import make_groups
from skcl.comparison.results import GIVEN, Arm, Context, RunResult
from skcl.report.answer import answer
from skcl.report.group_chart import OUTCOMES, group_chart
from tests.support.reports import Page, groups_of, table
from tests.support.runs import write_lucky_pair, write_run, write_seeds

CLASSIC = {"recipe": "classic"}
# Over four seeds, p is 3e-6 for la, 0.0036 for focal, 0.03 for cb, 0.8 for mixup and 0.0001 for ldam_drw.
GAINS = {
    "la": [3, 3.1, 2.9, 3],
    "focal": [0.7, 1, 1.25, 1.2],
    "cb": [0.3, 1, 1.5, 1.2],
    "mixup": [-1, 1, 0.5, 0],
    "ldam_drw": [-2, -2.1, -2.2, -1.9],
}


def write_rivals(root, gains=GAINS, **options):
    write_seeds(root, "ce", [50] * 4, **CLASSIC, **options)
    for variant, own in gains.items():
        # Rising curves, so that each epoch rule has its own figure.
        curves = [50 + np.linspace(0, gain, options.get("epochs", 12)) for gain in own]
        write_seeds(root, variant, curves, **CLASSIC, **options)


@pytest.mark.parametrize(
    ("epochs", "options"),
    [
        (12, ()),
        (100, ()),
        (12, ("--planned",)),
        (12, ("--metric", "half_b")),
        (12, ("--metric", "few", "--epoch", "last10")),
    ],
)
def test_the_report_is_compare_with_holms_correction(skcl, compare, tmp_path, undrawn, epochs, options):
    write_rivals(tmp_path / "runs", epochs=epochs)
    assert skcl("report", tmp_path / "runs", "--out", tmp_path, *options).status == 0
    rows = table(tmp_path / "report.html", "*-contrasts", "Variant", "Verdict", "Difference", "p needed")
    assert len({row[1] for row in rows}) >= 2
    for variant, verdict, difference, needed in rows:
        found = compare(f"{variant}@{epochs}", f"ce@{epochs}", tmp_path / "runs", *options)
        assert difference == f"{found['difference']:.2f}"
        is_withheld = bool(needed) and found["p"] >= float(needed)
        assert verdict.partition(",")[0] == OUTCOMES["unresolved" if is_withheld else found["outcome"]]
        assert not needed or float(needed) < 1.05 * found["level"]


def test_many_variants_without_an_effect_rarely_get_any_verdict():
    generator, context, studies = np.random.default_rng(0), Context(GIVEN, "", ""), 200

    def arm(name):
        runs = {seed: RunResult(name, seed, {"balanced": 50 + generator.normal()}) for seed in range(5)}
        return Arm(context, name, name, name, 0, runs=runs)

    groups = [make_groups([arm(name) for name in ["ce", *"abcdefgh"]], None, planned=True)[0] for _ in range(studies)]
    false = sum(any(one.outcome != "unresolved" for one in group.contrasts) for group in groups)
    alone = sum(any(one.only_alone for one in group.contrasts) for group in groups)
    assert false < 0.08 * studies and alone > 0.15 * studies


def test_variants_that_were_tried_and_not_named_count_as_they_do_for_compare(tmp_path, undrawn):
    write_rivals(tmp_path, {name: GAINS[name] for name in ("focal", "mixup", "ldam_drw")})
    focal, ce = (next(tmp_path.glob(f"*/*/{name}@12")) for name in ("focal", "ce"))
    found = package.compare(focal, ce)
    assert (found.outcome, found.p < 0.005) == ("unresolved", True)
    assert table(package.write_report([focal, ce], tmp_path / "report"), "*-contrasts", "Verdict") == [
        ("not resolved",)
    ]


@pytest.mark.parametrize("planned", [False, True])
def test_the_chart_shows_a_verdict_exactly_where_its_widest_line_clears_zero(tmp_path, planned):
    write_rivals(tmp_path)
    [group] = groups_of(tmp_path, planned=planned)
    chart = group_chart(group, "g", "")
    assert [(row.label, row.kind) for row in chart.rows] == [
        ("Logit adjustment", "better"),
        # The third smallest of five p-values meets a third of the level, and the fourth a half.
        ("Focal loss", "better" if planned else "unresolved"),
        ("Class-balanced loss", "unresolved"),
        ("Mixup", "unresolved"),
        ("Cross-entropy", "reference"),
        ("LDAM-DRW", "worse"),
    ]
    assert (chart.rows[0].value, list(chart.rows[0].seeds)) == (pytest.approx(3), pytest.approx(GAINS["la"]))
    for row in chart.rows[:4]:
        assert ((row.deciding or row.bounds)[0] > 0) == (row.kind == "better")
        assert all(chart.limits[0] < seed < chart.limits[1] for seed in row.seeds)


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ([53, 53.1, 52.9], "Logit adjustment beats Cross-entropy by 3.00 points"),
        ([47, 47.1, 46.9], "Cross-entropy beats Logit adjustment by 3.00 points"),
        ([51, 55, 53], "Logit adjustment leads Cross-entropy by 3.00 points, but 3 seeds"),
        ([53], "but one seed"),
        ([53, 53], "agree exactly"),
        ([], "Cross-entropy scores 50.00%"),
    ],
)
def test_the_answer_is_one_sentence(tmp_path, figures, words):
    write_seeds(tmp_path, "ce", [50] * 3, **CLASSIC)
    write_seeds(tmp_path, "la", figures, **CLASSIC)
    sentence = answer(groups_of(tmp_path))
    assert words in sentence and len(re.findall(r"\.(?!\d)", sentence)) == 1


def test_a_win_with_another_budget_is_not_the_answer(tmp_path):
    write_seeds(tmp_path, "ce", [50] * 3, **CLASSIC)
    write_seeds(tmp_path, "la", [60, 60.1, 59.9], name="mine", changes={"learning_rate": 0.7}, **CLASSIC)
    assert answer(groups_of(tmp_path)).endswith("but their budgets differ.")
    assert group_chart(groups_of(tmp_path)[0], "g", "").rows[0].remark == "better, other budget"
    write_seeds(tmp_path, "focal", [51, 49, 52], **CLASSIC)
    assert "Focal loss leads" in answer(groups_of(tmp_path))


def test_the_answer_is_about_the_variant_that_validation_chooses(tmp_path):
    for variant, test, validation in (("ce", [50] * 3, 50), ("la", [60, 60.1, 59.9], 51), ("cb", [47, 49, 51], 55)):
        logged = {epoch: {"validation": validation} for epoch in range(1, 13)}
        write_seeds(tmp_path, variant, test, logged=logged, **CLASSIC)
    assert "Cross-entropy leads Class-balanced loss (the best on validation" in answer(groups_of(tmp_path))


@pytest.mark.parametrize("ahead", ["cb", "la"])
def test_test_scores_break_no_tie_on_validation_images(tmp_path, ahead):
    for variant in ("ce", "cb", "la"):
        logged = {epoch: {"validation": 50 if variant == "ce" else 55} for epoch in range(1, 13)}
        write_run(tmp_path, variant, top1=50 + (variant == ahead), logged=logged, **CLASSIC)
    [group] = groups_of(tmp_path)
    assert group.leader.label == "cb" and "Class-balanced loss (the best on validation" in answer([group])


def test_several_data_sets_are_counted(tmp_path):
    for dataset, gains in (("a", "la"), ("b", "la"), ("c", "mixup")):
        write_rivals(tmp_path, {"la": GAINS[gains]}, dataset=dataset, fingerprint=dataset)
    assert re.fullmatch("Logit adjustment beats .* in 2 of 3 settings.", answer(groups_of(tmp_path)))


def test_a_verdict_that_rests_on_the_test_images_says_so(tmp_path, undrawn):
    write_lucky_pair(tmp_path)
    page = package.write_report(tmp_path, tmp_path / "report")
    assert table(page, "*-contrasts", "Verdict") == [("better, on these images",)]
    assert "only_on_these_images" in Page(page).caveats
    assert "draw of the test images" in answer(groups_of(tmp_path))


def test_each_caveat_comes_once_below_the_chart_with_its_examples_folded(tmp_path, undrawn):
    for dataset, copies in (("a", 7), ("b", 12)):
        warning = f"{copies} test images are copies. For example: test/{dataset}.png = train/1.png."
        data = {"dataset": dataset, "fingerprint": dataset, "warnings": [warning]}
        write_rivals(tmp_path, **data)
        write_run(tmp_path, "ce", 9, done=3, **data, **CLASSIC)
        write_run(tmp_path, "la", name="mine", changes={"learning_rate": 0.7}, **data, **CLASSIC)
    page = Page(package.write_report(tmp_path, tmp_path / "report"))
    assert {"data", "left_out", "budget_differs", "only_alone"} <= set(page.caveats)
    assert len(page.caveats) == len(set(page.caveats))
    classes = [found.get("class") for _, found in page.tags]
    assert classes.index("answer") < classes.index("chart") < classes.index("caveats") < classes.index("scroll")
    opening = page.unfolded.partition("All results")[0]
    for hidden in ("test/a.png", "test/b.png", "seed9", "learning_rate"):
        assert hidden in page.text and hidden not in opening
    assert page.unfolded.count("images are copies") == 1


def test_anybodys_predictions_get_the_whole_report(tmp_path, undrawn):
    names, labels = ["cat", "dog", "lynx"], np.arange(30) % 3
    # Of 30 images, one model gets every one right, and the other takes six lynxes for cats.
    models = {"mine": labels, "theirs": np.where((labels == 2) & (np.arange(30) < 18), 0, labels)}
    rows = [
        f"{model},{image}.jpg,{names[label]},{names[predicted]},{[300, 50, 5][label]}"
        for model, predictions in models.items()
        for image, (label, predicted) in enumerate(zip(labels, predictions, strict=True))
    ]
    (tmp_path / "p.csv").write_text("\n".join(["variant,image,label,prediction,train_count", *rows]))
    scores = {
        model: package.Scores(predictions, labels, class_names=names, class_counts=[300, 50, 5])
        for model, predictions in models.items()
    }
    for given in (tmp_path / "p.csv", scores):
        page = package.write_report(given, tmp_path / "report")
        classes = table(page, "*-classes", "Class", "Training images", "Accuracy", "Runner-up")
        assert classes[2] == ("lynx", "5", "100.00", "40.00")
        # Clopper and Pearson's interval of 30 in 30 starts at 0.025 ** (1 / 30).
        assert table(page, "*-accuracy", "Overall", "Overall ±")[0] == ("100.00", "11.57")
        [(difference, high)] = table(page, "*-contrasts", "Difference", "Over seeds and images high")
        assert difference == "-20.00" and -20 < float(high) < 0
        assert "± 0.00" not in Page(page).text and "budget_unknown" in Page(page).caveats
        assert list(page.parent.glob("figures/*-class-size.png"))


@pytest.mark.parametrize("results", [{}, {"mine": [50.0]}, {"mine": "runs"}])
def test_a_dict_must_hold_scores(tmp_path, results):
    with pytest.raises(package.UserError, match="Scores"):
        package.write_report(results, tmp_path)

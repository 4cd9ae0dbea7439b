import re

from skcl.comparison.groups import choose_variant
from skcl.paper.report import write_report
from skcl.report import choosing, group_figures
from skcl.report.class_table import class_table
from skcl.runs.config import GraphRecord
from tests.support.configs import run_config
from tests.support.reports import Page, groups_of, table
from tests.support.runs import write_run


def test_the_cost_of_choosing_the_epoch(tmp_path):
    halves = {"half_a": [40, 56, 47], "half_b": [40, 48, 53]}
    write_run(tmp_path, top1=[40, 52, 50], scores=halves, epochs=3)
    [row] = choosing.epoch_choice_table(groups_of(tmp_path)).rows
    assert row[3:6] == [52, 47, 5]


def test_the_variant_is_chosen_on_b_and_scored_on_a(tmp_path):
    for variant, (a, b) in {"bcl": (50, 50), "skcl": (49, 52), "adapt": (54, 51), "edges_random": (60, 60)}.items():
        graph = {"graph": GraphRecord("shipped", "", "")}
        write_run(tmp_path, variant, top1=(a + b) / 2, scores={"half_a": a, "half_b": b}, fields=graph)
    choice = choose_variant(groups_of(tmp_path)[0])
    assert (choice.candidates, choice.deciding.a.label, choice.by_best.a.label) == (2, "skcl", "adapt")
    assert (choice.deciding.estimate.mean, choice.held_out.estimate.mean) == (2, -1)


def test_unlike_runs_fall_into_groups_of_their_own(tmp_path):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", fingerprint="f" * 16)
    write_run(tmp_path / "c", changes={"batch_size": 64})
    write_run(tmp_path / "d", engine="official")
    write_run(tmp_path / "e", epochs=13)
    groups = groups_of(tmp_path)
    assert [group.size for group in groups] == [1] * 5
    assert len({group.title for group in groups}) == 5


def test_figures_draw_the_runs_own_numbers(tmp_path, undrawn):
    write_run(tmp_path, "bcl", 0, [10, 20, 30], epochs=3, counts={"a": 200, "b": 5}, predictions=([0, 0, 1], [0, 1, 1]))
    write_run(tmp_path, "bcl", 1, [20, 30, 50], epochs=3, counts={"a": 200, "b": 5}, predictions=([0, 0, 1], [0, 0, 0]))
    [group] = groups_of(tmp_path)
    group_figures.curve_figure(group, "g")
    group_figures.class_size_figure(group, "g")
    curves, sizes = (figure.axes[0].lines[0].get_xydata().tolist() for figure in undrawn)
    assert curves == [[1, 15], [2, 25], [3, 40]]
    assert sizes == [[200, 75], [5, 50]]


def test_accuracy_by_group_of_classes_has_intervals_over_seeds(skcl, tmp_path, undrawn):
    rows = [f"bcl,{seed},{50 + seed},70,{50 + 2 * seed},30" for seed in range(3)] + ["skcl,0,52,71,51,33"]
    (tmp_path / "mine.csv").write_text("\n".join(["variant,seed,balanced,many,medium,few", *rows]))
    printed = skcl("report", tmp_path / "mine.csv", "--out", tmp_path / "report").out
    # SD 1 on three seeds: t(0.975, 2) / √3 = 2.48.
    assert re.search(r"Overall +Many +Medium +Few\n─+\nbcl +3 +51.00 ± 2.48 +70.00 +52.00 ± 4.97", printed)
    [latex] = tmp_path.glob("report/tables/*-accuracy.tex")
    assert r"skcl & 1 & 52.00 & 71.00 & 51.00 & 33.00 \\" in latex.read_text()


def test_only_the_runs_that_are_named_are_reported_with_each_methods_price(tmp_path, undrawn):
    runs = [
        write_run(tmp_path, variant, seed, top1 + seed * top1 / 40, recipe="classic").path
        for variant, top1 in (("ce", 40), ("crt", 42), ("bcl", 44))
        for seed in range(3)
    ]
    write_run(tmp_path, "focal", top1=10, recipe="classic")
    said = []
    page = write_report(runs, tmp_path / "report", planned=True, say=said.append)
    assert "BCL beats Cross-entropy" in " ".join(said)
    assert re.search(r"Few +Views +Extra epochs\n─+\nce +3 +41.00 ± .*\nbcl .*\ncrt ", said[-1])
    extra = str(run_config("crt", recipe="classic").extra_epochs)
    assert table(page, "*-accuracy", "Views", "Extra epochs") == [("1", "0"), ("3", "0"), ("1", extra)]
    assert "focal" not in Page(page).text


def test_the_table_of_classes(tmp_path):
    labels, counts = [0, 0, 1, 1], {"rare": 5, "common": 200, "untested": 9}
    write_run(tmp_path, "bcl", 0, 40, counts=counts, predictions=(labels, [1, 1, 1, 1]))
    write_run(tmp_path, "skcl", 0, 60, counts=counts, predictions=(labels, [0, 2, 1, 1]))
    write_run(tmp_path, "skcl", 1, 60, counts=counts, predictions=(labels, [1, 2, 1, 1]))
    assert class_table(groups_of(tmp_path)[0], "g").rows == [
        ["common", 200, 2, 100, 100, None],
        ["untested", 9, 0, None, None, None],
        ["rare", 5, 2, 25, 0, "untested (50%), common (25%)"],
    ]


def test_a_report_of_paused_runs_alone(skcl, tmp_path, undrawn):
    write_run(tmp_path, done=3)
    write_run(tmp_path, "skcl", done=0)
    outcome = skcl("report", tmp_path, "--out", tmp_path / "report")
    assert outcome.status == 0
    assert "Left out: 2 unfinished" in outcome.out
    assert "No run is finished" in outcome.out


def test_any_variant_of_a_csv_file_can_be_the_baseline(skcl, tmp_path, undrawn):
    (tmp_path / "mine.csv").write_text("variant,epochs,seed,best\nold,9,0,50\nold,9,1,51\nnew,9,0,52\nnew,9,1,54\n")
    asked = ("report", tmp_path / "mine.csv", "--out", tmp_path / "report")
    page = tmp_path / "report/report.html"
    for options, row in (((), ("old", "-2.50")), (("--baseline", "old"), ("new", "2.50"))):
        assert "new leads old by 2.50" in skcl(*asked, *options).out
        assert table(page, "*-contrasts", "Variant", "Difference") == [row]
    assert "Did you mean 'old'" in skcl(*asked, "--baseline", "olde").err
    assert "No run has a figure for few" in skcl(*asked, "--metric", "few").err


def test_nothing_to_report_on_writes_nothing(skcl, tmp_path):
    outcome = skcl("report", tmp_path, "--out", tmp_path / "report")
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert "Found no run" in outcome.err

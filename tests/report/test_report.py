import csv
import json
import re
from html.parser import HTMLParser

import pytest

from skcl.comparison.groups import choose_variant, make_groups
from skcl.comparison.loading import load_results
from skcl.paper.breakdown import breakdowns
from skcl.plan.request import Request
from skcl.report import graph_tables, group_figures, group_tables, paper_figures, write_report
from skcl.report.class_table import class_table
from skcl.report.findings import findings
from skcl.sweep.job import Job
from skcl.sweep.plan import Plan
from skcl.sweep.report import report_study
from skcl.sweep.study import find_study
from tests.support.images import write_graph
from tests.support.runs import write_lucky_pair, write_run, write_seeds

AWKWARD = ["<script>alert(1)", "=1+1", r"_a_$\b$"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def table(page, name, *columns):
    with (page.parent / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def groups_of(root):
    return make_groups(load_results([root], by_class=True).arms, "last10")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """One real report: a user's runs, with every kind of trouble, beside the paper's."""
    root = tmp_path_factory.mktemp("mes résultats")
    like_the_paper = {"epochs": 300, "dataset": "cifar100-lt"}
    write_seeds(root, "bcl", [40, 42, 44], **like_the_paper)
    for name in AWKWARD:
        write_seeds(root, "skcl", [41, 43.5], name=name, **like_the_paper)
    write_run(root, "skcl", 0, 41, **like_the_paper).scores_file("test").write_text("")
    write_run(root, "skcl", 1, 99, done=7, **like_the_paper)
    write_run(root, "skcl", 2, 999, **like_the_paper)
    write_run(root, "skcl", 3, **like_the_paper).config_file.unlink()
    folder = write_run(root, "skcl", 4, **like_the_paper)
    folder.config_file.write_text(json.dumps(json.loads(folder.config_file.read_text()) | {"name": None}))
    (folder.path.parent / "seed5").mkdir()
    return write_report([root], root / "report", paper=True, expected=[root / "planned", folder.path])


def test_table_1_is_the_papers(page):
    assert table(page, "paper-table1", "Method", "Measured", "Measured SD", "Published") == [
        ("BCL", "50.85", "0.81", "52.01"),
        ("ConCutMix", "51.71", "0.80", "53.16"),
        ("SKCL", "50.29", "1.51", "54.02"),
        ("BCL", "83.53", "0.23", "84.31"),
        ("ConCutMix", "83.84", "0.41", "86.07"),
        ("SKCL", "83.19", "0.10", "87.50"),
    ]


def test_table_2_is_the_papers(page):
    assert table(page, "paper-table2", "Epochs", "Best epoch", "Best epoch SD", "Last-10 mean", "Last-10 mean SD") == [
        ("200", "52.42", "0.30", "52.20", "0.27"),
        ("300", "53.46", "0.38", "53.23", "0.38"),
        ("300", "53.69", "0.25", "53.44", "0.29"),
        ("300", "54.02", "", "", ""),
    ]


def test_table_3_is_the_papers(page):
    assert table(page, "paper-table3", "Source", "From", "To", "Gain") == [
        ("published", "52.01", "53.16", "1.15"),
        ("measured", "52.42", "53.46", "1.04"),
        ("measured", "53.46", "53.69", "0.23"),
        ("", "", "", "2.42"),
        ("published", "52.01", "54.02", "2.01"),
    ]


def test_table_4_holds_the_papers_rows(page):
    rows = [tuple(map(float, row)) for row in table(page, "paper-table4", "Reference", "Changed", "Gain")]
    printed = [(50.29, 51.35, 1.06), (83.19, 84.13, 0.94), (50.29, 50.92, 0.63), (50.29, 50.63, 0.34)]
    assert set(rows) >= {*printed, (52.10, 52.38, 0.28), (52.10, 52.69, 0.59)}
    assert rows[-1] == pytest.approx((40.1, 44.5, 4.4), abs=0.05)


def test_tables_5_and_6_list_every_run(page):
    assert len(table(page, "paper-table5")) == 60
    assert len(rows := table(page, "paper-table6", "Run", "Best", "Half A", "Few")) == 22
    assert ("SK_full05_300_s0", "53.84", "52.97", "41.39") in rows


def test_the_users_runs_are_not_pooled_with_the_papers(page):
    assert table(page, "table1", "Method", "Seeds", "Measured") == [("BCL", "3", "42.00"), ("SKCL", "1", "41.00")]
    assert "Source: the paper's own runs" in (page.parent / "tables/paper-table1.tex").read_text()
    assert "paper's own runs" not in (page.parent / "tables/table1.tex").read_text()


def test_every_run_that_does_not_count_is_listed(page):
    states = {where.rpartition("/")[2]: state for state, where in table(page, "left-out", "State", "Where")}
    assert states.items() >= {
        "predictions.npz": "damaged", "seed1": "unfinished", "seed2": "damaged", "seed3": "damaged",
        "seed4": "damaged", "seed5": "missing", "planned": "missing",
    }.items()  # fmt: skip
    assert [state for where, state in states.items() if AWKWARD[0] in where] == ["missing"]


def test_the_page_opens_with_findings_and_needs_no_other_file(page):
    parsed = Page(page)
    opening = parsed.text.partition("Table 1")[0]
    for part in ("+1.15 (published)", "schedule for +1.04", "graph for +0.23", "−0.56", "1 unfinished"):
        assert part in opening
    assert all(found["src"].startswith("data:image/png") for _, found in parsed.tags if "src" in found)
    links = [found["href"] for tag, found in parsed.tags if tag == "a"]
    anchors = {"#" + found["id"] for _, found in parsed.tags if "id" in found}
    assert [link for link in links if link not in anchors and not (page.parent / link).is_file()] == []
    assert {f"figures/paper-figure{n}.{kind}" for n in range(1, 5) for kind in ("pdf", "png")} <= set(links)
    for kind in ("contrasts", "curves", "groups", "class-size"):
        assert (page.parent / f"figures/cifar100-lt-own-native-300-epochs-{kind}.pdf").read_bytes()[:4] == b"%PDF"
    pictures = re.findall(r"\]\((figures/.*)\)", (page.parent / "report.md").read_text(encoding="utf-8"))
    assert pictures == [link for link in links if link.endswith(".png")]


def test_names_stay_text(page):
    parsed = Page(page)
    assert "script" not in [tag for tag, _ in parsed.tags]
    assert all(name in parsed.text for name in AWKWARD)
    assert ("'=1+1",) in table(page, "table5", "Variant")


def test_holm_withdraws_a_verdict_that_one_comparison_would_give(tmp_path):
    write_seeds(tmp_path, "bcl", [50, 50, 50])
    write_seeds(tmp_path, "skcl", [50.7, 51, 51.3])
    assert "skcl differs from bcl by +1.00" in (alone := findings(groups_of(tmp_path), [])[0])
    assert "better, beyond seed noise" in alone
    write_seeds(tmp_path, "adapt", [49, 50, 51])
    write_seeds(tmp_path, "pf_joint", [45, 45.1, 44.9])
    write_seeds(tmp_path, "pf_nocc", [49.5])
    [group] = groups_of(tmp_path)
    assert {contrast.comparison.a.label: contrast.verdict for contrast in group.contrasts} == {
        "skcl": "within noise after Holm",
        "adapt": "within noise",
        "pf_nocc": "one seed",
        "pf_joint": "worse",
    }
    assert "pf_joint is worse than bcl, beyond seed noise (3 comparisons" in findings([group], [])[0]


def test_a_finding_says_when_a_renamed_variant_had_another_budget(tmp_path):
    write_run(tmp_path)
    write_run(tmp_path, name="mine", changes={"learning_rate": 0.2})
    assert "for mine, learning_rate differs (0.2 and 0.1)" in findings(groups_of(tmp_path), [])[0]


def test_the_cost_of_choosing_the_epoch(tmp_path):
    halves = {"half_a": [40, 56, 47], "half_b": [40, 48, 53]}
    write_run(tmp_path, top1=[40, 52, 50], scores=halves, epochs=3)
    [row] = group_tables.epoch_choice_table(groups_of(tmp_path)).rows
    assert row[3:6] == [52, 47, 5]


def test_the_variant_is_chosen_on_b_and_scored_on_a(tmp_path):
    for variant, (a, b) in {"bcl": (50, 50), "skcl": (49, 52), "adapt": (54, 51), "edges_random": (60, 60)}.items():
        write_run(tmp_path, variant, top1=(a + b) / 2, scores={"half_a": a, "half_b": b})
    choice = choose_variant(groups_of(tmp_path)[0])
    assert (choice.candidates, choice.on_b.a.label, choice.by_best.a.label) == (2, "skcl", "adapt")
    assert (choice.on_b.estimate.mean, choice.on_a.estimate.mean) == (2, -1)


def test_unlike_runs_fall_into_groups_of_their_own(tmp_path):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", fingerprint="f" * 16)
    write_run(tmp_path / "c", changes={"batch_size": 64})
    write_run(tmp_path / "d", engine="official")
    write_run(tmp_path / "e", epochs=13)
    groups = groups_of(tmp_path)
    assert [group.size for group in groups] == [1] * 5
    assert len({group.title for group in groups}) == 5


def test_short_runs_are_not_summed_against_the_published_claim(tmp_path):
    for variant, epochs, top1 in (("concutmix", 20, 30), ("concutmix", 30, 34), ("skcl_full", 30, 35)):
        write_run(tmp_path, variant, top1=top1, epochs=epochs, recipe="official", dataset="cifar100-lt")
    [found] = breakdowns(groups_of(tmp_path))
    assert (found.schedule.title, found.schedule.gain, found.graph.gain, found.total) == ("20 → 30 epochs", 4, 1, None)


def test_figures_draw_the_runs_own_numbers(tmp_path, undrawn):
    write_run(tmp_path, "bcl", 0, [10, 20, 30], epochs=3, counts={"a": 200, "b": 5}, predictions=([0, 0, 1], [0, 1, 1]))
    write_run(tmp_path, "bcl", 1, [20, 30, 50], epochs=3, counts={"a": 200, "b": 5}, predictions=([0, 0, 1], [0, 0, 0]))
    [group] = groups_of(tmp_path)
    group_figures.curve_figure(group, "g")
    group_figures.class_size_figure(group, "g")
    curves, sizes = (figure.axes[0].lines[0].get_xydata().tolist() for figure in undrawn)
    assert curves == [[1, 15], [2, 25], [3, 40]]
    assert sizes == [[200, 75], [5, 50]]


def test_figure_4_draws_the_papers_effects(undrawn):
    paper_figures.figure4(make_groups(load_results([], paper=True).arms, "last10"))
    [axes] = next(iter(undrawn)).axes
    points = {round(line.get_xdata()[0], 2) for line in axes.lines if len(line.get_xdata()) == 1}
    assert points >= {2.01, 3.19, -0.56, -0.34, -0.32, 0.23, 0.74, 0.34, -0.16}


def test_figure_4s_yardstick_is_a_true_retraining(tmp_path, undrawn):
    write_seeds(tmp_path, "skcl", [50, 51])
    write_seeds(tmp_path, "edges_all", [50, 51])
    assert paper_figures.figure4(groups_of(tmp_path)) is None
    write_seeds(tmp_path, "skcl_retrained", [50.5, 52])
    paper_figures.figure4(groups_of(tmp_path))
    [axes] = next(iter(undrawn)).axes
    assert [label.get_text().partition("\n")[0] for label in axes.get_yticklabels()] == ["Same graph, trained again"]
    assert [0.75] in [list(line.get_xdata()) for line in axes.lines]


def test_every_figure_has_a_legend(tmp_path, undrawn):
    write_seeds(tmp_path, "bcl", [50, 51])
    write_report([tmp_path], tmp_path / "report", paper=True)
    assert len(undrawn) > 8
    assert all(figure.legends or all(axes.get_legend() for axes in figure.axes) for figure in undrawn)


def test_a_data_sets_name_stays_text_in_every_figure(tmp_path):
    for variant, recipe in (("skcl", "own"), ("bcl", "own"), ("concutmix", "official"), ("skcl_full", "official")):
        write_run(tmp_path, variant, recipe=recipe, dataset="a_$b_$")
    page = write_report([tmp_path], tmp_path / "report")
    assert all((page.parent / f"figures/figure{number}.png").exists() for number in range(1, 5))


def test_the_table_that_a_paper_needs(skcl, tmp_path, undrawn):
    for seed in range(3):
        write_run(tmp_path, "bcl", seed, 50 + seed, scores={"many": 70, "medium": 50 + 2 * seed, "few": 30})
    write_run(tmp_path, "skcl", top1=52, scores={"many": 71, "medium": 51, "few": 33})
    printed = skcl("report", tmp_path, "--out", tmp_path / "report").out
    # SD 1 on three seeds: t(0.975, 2) / √3 = 2.48.
    assert re.search(
        r"Variant +Seeds +Overall +Many +Medium +Few\n─+\nbcl +3 +51.00 ± 2.48 +70.00 +52.00 ± 4.97", printed
    )
    latex = (tmp_path / "report/tables/toy-own-native-12-epochs-accuracy.tex").read_text()
    assert r"skcl & 1 & 52.00 & 71.00 & 51.00 & 33.00 \\" in latex
    assert "51.00 ± 2.48" in Page(tmp_path / "report/report.html").text


@pytest.mark.parametrize("recipe", ["classic", "frozen"])
def test_a_sweep_of_the_baselines_ends_in_that_table_with_each_methods_cost(tmp_path, undrawn, recipe):
    request = Request("native", "", 12, out=tmp_path)
    jobs = [
        Job(request, seed, write_run(tmp_path, variant, seed, top1 + seed * top1 / 40, recipe=recipe), 12)
        for variant, top1 in (("ce", 40), ("crt", 42), ("la", 44))
        for seed in range(3)
    ]
    write_run(tmp_path, "focal", recipe=recipe)
    said = []
    page = report_study(Plan(find_study("baselines"), tmp_path, tuple(jobs), ()), said.append)
    assert "are better than ce" in " ".join(said)
    assert re.search(r"Overall +Many +Medium +Few\n─+\nce +3 +41.00 ± 2.48.*\nla .*\ncrt .*\nAccuracy", said[-1])
    [latex] = page.parent.glob("tables/*-accuracy.tex")
    for text in (said[-1], Page(page).text, latex.read_text()):
        assert "crt takes 1 view of each image a step and 20 extra epochs" in text
        assert "focal" not in text


def test_an_ablation_meets_its_own_variant_beside_the_papers_figure(tmp_path):
    like_the_paper = {"dataset": "cifar100-lt"}
    write_seeds(tmp_path, "bcl", [50, 51], **like_the_paper)
    write_seeds(tmp_path, "concutmix", [53, 54], **like_the_paper)
    always = {"name": "concutmix+cutmix_probability=1", "changes": {"cutmix_probability": 1}}
    write_seeds(tmp_path, "concutmix", [51, 51], **always, **like_the_paper)
    [row] = group_tables.ablation_table(groups_of(tmp_path)[0], "g").rows
    assert [*row[:4], row[-1]] == [always["name"], "concutmix", 2, -2.5, -2.89]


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


def test_overlap_without_and_with_the_graph_and_its_rewiring(tmp_path):
    like_the_paper = {"dataset": "cifar100-lt"}
    # Ant's neighbours are bee and cat, and fox's are elk and dog.
    write_run(tmp_path, "bcl", predictions=([0, 0, 5, 5], [1, 5, 5, 5]), **like_the_paper)
    write_graph(write_run(tmp_path, "skcl", predictions=([0, 0, 5, 5], [1, 2, 4, 5]), **like_the_paper).graph_file)
    refreshes = {epoch: {"edges_changed": share} for epoch, share in {4: 35, 8: 10, 12: 4}.items()}
    write_run(tmp_path, "adapt", logged=refreshes, **like_the_paper)
    groups = groups_of(tmp_path)
    assert [row[1:] for row in graph_tables.overlap_table(groups).rows] == [
        ["bcl", "without", 1, (25, None), 50, (50, None), 40, 41.2],
        ["skcl", "with", 1, (75, None), 75, (100, None), 40, 44.3],
    ]
    assert [row[1:] for row in graph_tables.rewiring_table(groups).rows] == [["adapt", 1, (35, None), (7, None), 40]]


def test_a_verdict_that_rests_on_the_test_images_says_so(tmp_path):
    write_lucky_pair(tmp_path)
    [group] = groups_of(tmp_path)
    assert group_tables.contrast_table(group, "g").rows[0][1] == "better, on these images"
    assert "The draw of the test images could explain the difference of skcl." in findings([group], [])[0]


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
    assert "Name a --baseline" in skcl(*asked).out
    assert "new differs from old by +2.50" in skcl(*asked, "--baseline", "old").out
    assert "Did you mean 'old'" in skcl(*asked, "--baseline", "olde").err
    assert "No run has a figure for few" in skcl(*asked, "--metric", "few").err


def test_nothing_to_report_on_writes_nothing(skcl, tmp_path):
    outcome = skcl("report", tmp_path, "--out", tmp_path / "report")
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert "Found no run" in outcome.err

"""The report on runs of the paper's variants, and on the paper's own."""

import json
import re

import pytest

from skcl.comparison.groups import make_groups
from skcl.paper import figures as paper_figures
from skcl.paper import graph_tables
from skcl.paper.breakdown import breakdowns
from skcl.paper.report import supplement, write_report
from skcl.paper.results import paper_results
from skcl.report import group_tables
from tests.support.images import write_graph
from tests.support.reports import Page, groups_of, table
from tests.support.runs import write_run, write_seeds

AWKWARD = ["<script>alert(1)", "=1+1", r"_a_$\b$"]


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


def test_the_page_needs_no_other_file(page):
    parsed = Page(page)
    opening = parsed.unfolded.partition("The paper's runs")[2].partition("Caveats")[0]
    assert re.findall(r"[+−]\d\.\d\d", opening) == ["+2.01", "+1.15", "+1.04", "+0.23"] * 2
    assert "within seed noise" in opening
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


def test_short_runs_are_not_summed_against_the_published_claim(tmp_path):
    for variant, epochs, top1 in (("concutmix", 20, 30), ("concutmix", 30, 34), ("skcl_full", 30, 35)):
        write_run(tmp_path, variant, top1=top1, epochs=epochs, recipe="official", dataset="cifar100-lt")
    [found] = breakdowns(groups_of(tmp_path))
    assert (found.schedule.title, found.schedule.gain, found.graph.gain, found.total) == ("20 → 30 epochs", 4, 1, None)


def test_figure_4_draws_the_papers_effects(undrawn):
    paper_figures.figure4(make_groups(paper_results().arms, "last10"))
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


def test_an_ablation_meets_its_own_variant_beside_the_papers_figure(tmp_path):
    like_the_paper = {"dataset": "cifar100-lt"}
    write_seeds(tmp_path, "bcl", [50, 51], **like_the_paper)
    write_seeds(tmp_path, "concutmix", [53, 54], **like_the_paper)
    always = {"name": "concutmix+cutmix_probability=1", "changes": {"cutmix_probability": 1}}
    write_seeds(tmp_path, "concutmix", [51, 51], **always, **like_the_paper)
    [group] = groups_of(tmp_path)
    [row] = group_tables.ablation_table(group, "g", supplement([group]).gains).rows
    assert [*row[:4], row[-1]] == [always["name"], "concutmix", 2, -2.5, -2.89]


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


def test_other_methods_get_none_of_the_papers_tables(tmp_path, undrawn):
    write_seeds(tmp_path, "ce", [40, 41], recipe="classic", dataset="cifar100-lt")
    page = write_report([tmp_path], tmp_path / "report")
    assert list(page.parent.glob("*/table?.*")) == [] and "paper" not in Page(page).unfolded
    assert table(page, "runs", "Variant", "Seed", "Balanced") == [("ce", "0", "40.00"), ("ce", "1", "41.00")]

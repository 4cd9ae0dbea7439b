"""Methods by data sets and imbalances."""

import csv
import io
import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

import skcl as package
from skcl.output.table import as_csv, as_latex, as_markdown
from skcl.report.names import data_name, method_name
from skcl.report.results_table import results_table, standings
from tests.support.reports import Page, groups_of
from tests.support.runs import write_run, write_seeds

CLASSIC = {"recipe": "classic"}
AWKWARD = ["=1+1", r"\input{x} 50% & #1", "[a]_$b^~$", "<script>|*x*", "- érable"]


def by_label(root, metric=None, **options):
    [group] = groups_of(root, metric, **options)
    return {arm.label: standing for arm, standing in standings(group).items()}


def test_methods_are_rows_and_data_sets_and_imbalances_are_columns(tmp_path):
    for dataset, gain in (("cifar100-lt-imb10", -3), ("cifar100-lt", 3), ("cifar10-lt", None)):
        write_seeds(tmp_path, "ce", [50, 51, 52], dataset=dataset, fingerprint=dataset, **CLASSIC)
        if gain:
            write_seeds(
                tmp_path, "la", [50 + gain, 51.1 + gain, 51.9 + gain], dataset=dataset, fingerprint=dataset, **CLASSIC
            )
    table = results_table(groups_of(tmp_path))
    assert table.headings() == (
        [("", 2), ("CIFAR-10-LT", 1), ("CIFAR-100-LT", 2)],
        ["Method", "Seeds", "IF 100", "IF 100", "IF 10"],
    )
    assert [[row[0], *(cell and (round(cell[0]), cell[2]) for cell in row[2:])] for row in table.rows] == [
        ["Cross-entropy", (51, None), (51, "beaten"), (51, "best")],
        ["Logit adjustment", None, (54, "best"), (48, "beaten")],
    ]
    assert re.findall(r"\*\*(\d+)", as_markdown(table)) == re.findall(r"textbf\{(\d+)", as_latex(table)) == ["51", "54"]
    rows = list(csv.DictReader(io.StringIO(as_csv(table))))
    assert [row["CIFAR-100-LT, imbalance 10 standing"] for row in rows] == ["best", "beaten"]
    assert {row["Setting"] for row in rows} == {"ResNet-32, classic recipe, 12 epochs"}


@pytest.mark.parametrize("planned", [False, True])
def test_a_tie_follows_from_the_verdict_and_not_from_the_gap(tmp_path, planned):
    figures = {
        "la": [55, 56, 57, 58],
        "focal": [54.999, 55.999, 56.9989, 57.9991],
        "ce": [40, 60, 45, 55],
        "cb": [54.3, 55, 55.7, 56.5],
        "mixup": [30],
    }
    for variant, own in figures.items():
        write_seeds(tmp_path, variant, own, **CLASSIC)
    found = by_label(tmp_path, planned=planned)
    cb = "beaten" if planned else "tie"
    assert found == {"la": "best", "focal": "beaten", "ce": "tie", "cb": cb, "mixup": "no verdict"}
    for variant in ("focal", "ce", "cb", "mixup"):
        outcome = package.compare("la@12", f"{variant}@12", planned, paths=tmp_path).outcome
        assert found[variant] == {"better": "beaten", "unresolved": "tie", "none": "no verdict"}[outcome]


def test_the_lowest_loss_is_the_best(tmp_path):
    rows = [f"{name},{seed},{loss + seed * loss / 100}" for name, loss in (("a", 2), ("b", 1.5)) for seed in range(4)]
    (tmp_path / "mine.csv").write_text("\n".join(["variant,seed,nll", *rows]))
    assert by_label(tmp_path / "mine.csv", "nll") == {"b": "best", "a": "beaten"}


def test_unlike_budgets_are_never_ranked_together(tmp_path):
    write_seeds(tmp_path, "ce", [50, 51], **CLASSIC)
    write_seeds(tmp_path, "ce", [70, 71], name="mine", changes={"learning_rate": 0.7}, **CLASSIC)
    assert by_label(tmp_path) == {"mine": "not ranked"}
    write_seeds(tmp_path, "la", [53, 55], **CLASSIC)
    write_run(tmp_path, "focal", top1=80, epochs=24, **CLASSIC)
    write_run(tmp_path / "other", "cb", top1=90, fingerprint="f" * 16, **CLASSIC)
    table = results_table(groups_of(tmp_path))
    assert {row[0]: row[2][2] for row in table.rows} == {
        "Cross-entropy": "tie", "Logit adjustment": "best", "mine": "not ranked", "Focal loss": None,
        "Class-balanced loss": None,
    }  # fmt: skip
    assert list(table.blocks) == [0, 3, 4] and len(set(table.blocks.values())) == 3
    assert table.shown()[2][2].endswith("‡") and "‡" in table.caption


@pytest.mark.parametrize(
    ("options", "method", "data"),
    [
        ({"dataset": "cifar10-lt-imb50"}, "Logit adjustment", ("CIFAR-10-LT", "50")),
        (
            {"name": "la+tau=1e+05", "dataset": "birds-imb20", "cut": 20},
            "Logit adjustment (tau=1e+05)",
            ("birds", "20"),
        ),
        (
            {"name": "la-tuned", "dataset": "cifar100-lt-val0.1"},
            "Logit adjustment (tuned)",
            ("CIFAR-100-LT (val0.1)", "75"),
        ),
        ({"name": "la+tau_norm"}, "Logit adjustment + tau-normalisation", ("toy", "75")),
        ({"name": "ce"}, "ce", ("toy", "75")),
    ],
)
def test_readable_names(tmp_path, options, method, data):
    write_run(tmp_path, "la", **options, **CLASSIC)
    [arm] = groups_of(tmp_path)[0].arms
    assert (method_name(arm), data_name(arm)) == (method, data)


@pytest.fixture
def awkward(tmp_path, undrawn):
    """A report in which every method, data set and recipe has a name that some medium would take for its own."""
    with (tmp_path / "mine.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["variant", "dataset", "recipe", "imbalance", "seed", "balanced"])
        for place in AWKWARD[:4]:
            for rank, name in enumerate(AWKWARD):
                writer.writerows([name, place, place, 100, seed, 50 + rank + seed * rank**2 / 9] for seed in range(3))
    return package.write_report(tmp_path / "mine.csv", tmp_path / "report")


def test_names_stay_text_on_the_page_in_markdown_and_in_csv(awkward):
    rendered = awkward.with_name("rendered.html")
    markdown = MarkdownIt("commonmark").enable("table").render(awkward.with_name("report.md").read_text("utf-8"))
    rendered.write_text(markdown, encoding="utf-8")
    for page in (Page(awkward), Page(rendered)):
        assert "script" not in [tag for tag, _ in page.tags]
        assert all(name in page.text for name in AWKWARD)
    assert "<em>x</em>" not in markdown and "<li>érable" not in markdown
    for path in awkward.parent.glob("tables/*.csv"):
        cells = [cell for row in csv.reader(path.read_text("utf-8").splitlines()) for cell in row]
        assert [cell for cell in cells if re.match(r"[=+@]|-\D", cell)] == []


def test_every_table_compiles_as_latex(awkward, request, tmp_path):
    if not shutil.which("pdflatex"):
        missing = pytest.fail if request.config.getoption("--long") else pytest.skip
        missing("needs pdflatex and booktabs, such as Debian's texlive-latex-recommended")
    write_seeds(tmp_path / "runs", "ce", [50, 52], counts=dict.fromkeys(AWKWARD, 9), **CLASSIC)
    write_run(tmp_path / "runs", "la", name="b", changes={"learning_rate": 0.7}, **CLASSIC)
    package.write_report(tmp_path / "runs", tmp_path / "second", paper=True)
    tables = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("*/tables/*.tex"))
    assert len(tables) > 30
    body = "".join(rf"\input{{{path}}}\clearpage" + "\n" for path in tables)
    (tmp_path / "all.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}" + body + r"\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    # TeX makes the fonts that it lacks, and keeps them there.
    environment = os.environ | {"TEXMFVAR": str(tmp_path / "fonts")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Missing character" not in (tmp_path / "all.log").read_text(errors="replace")

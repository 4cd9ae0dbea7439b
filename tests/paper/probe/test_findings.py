"""The study's summary, and the findings that ship."""

import csv
import json
import runpy
import shutil
from statistics import fmean

import pytest

from tests.support import ROOT

SHIPPED = ROOT / "results/fine-grained"


@pytest.fixture
def summarise(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "studies")
    main = runpy.run_path(str(ROOT / "studies/summarise.py"))["main"]
    return lambda *paths: main([str(path) for path in paths])


def assert_the_seeds_give_the_answers(file):
    answers = json.loads(file.read_bytes())
    rows = list(csv.DictReader(file.with_suffix(".csv").read_text().splitlines()))
    for arm, groups in answers["accuracy"].items():
        own = [row for row in rows if row["variant"] == arm]
        assert [int(row["seed"]) for row in own] == answers["seeds"]
        assert {group: fmean(float(row[group]) for row in own) for group in groups} == pytest.approx(groups, abs=0.005)


@pytest.mark.long
def test_a_probe_joins_those_that_were_gathered_before(probe, made_up, quickly, summarise, tmp_path):
    data, graph = made_up
    arguments = ("--graph", graph, "--imbalance", 10, "--set", "cached_views=0")
    # The page is of the last command, which leaves out a seed that is on disk.
    for seeds in ((0, 1, 2), (0, 2)):
        assert probe(*arguments, "--seeds", *seeds, data=data).status == 0
    (summary := tmp_path / "summary").mkdir()
    shutil.copy(SHIPPED / "groceries_resnet18.json", earlier := summary / "groceries_resnet18.json")
    with pytest.raises(SystemExit, match="against lda and lda_counts"):
        summarise(tmp_path, summary)
    earlier.write_bytes(earlier.read_bytes().replace(b'"lda"', b'"lda_counts"'))
    summarise(tmp_path, summary)

    assert_the_seeds_give_the_answers(summary / "out_tiny.json")
    labels = [line.split(" | ")[0] for line in (summary / "tables.md").read_text(encoding="utf-8").splitlines()]
    assert [label for label in labels if label.startswith(("| g", "| o"))] == [
        "| groceries, ResNet-18",
        "| out, tiny",
    ] * 3
    assert list(quickly)[-1].legends


def test_a_folder_without_probes_is_named(summarise, tmp_path):
    with pytest.raises(SystemExit, match="no finished probe"):
        summarise(tmp_path, tmp_path / "summary")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.json")), ids=lambda file: file.stem)
def test_the_shipped_scores_give_the_shipped_answers(file):
    assert_the_seeds_give_the_answers(file)


def test_the_manual_shows_the_shipped_answers(summarise, quickly, tmp_path):
    shutil.copytree(SHIPPED, summary := tmp_path / "summary")
    summarise(tmp_path / "no probes", summary)
    made, shown = (
        {block.strip() for block in page.read_text(encoding="utf-8").split("\n\n") if block.startswith("|")}
        for page in (summary / "tables.md", ROOT / "docs/results.md")
    )
    assert len(made) == 3 and made <= shown

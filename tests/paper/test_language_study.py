"""studies/language.py, with a tiny backbone of random weights, and its results that ship."""

import csv
import runpy

import pytest

from skcl.graph.language import build_graph
from skcl.runs.folder import find_runs
from tests.support import ROOT
from tests.support.backbones import vision_language_folder
from tests.support.images import write_folder


@pytest.mark.long
def test_each_kind_of_language_meets_its_baseline_and_its_control(tmp_path, monkeypatch):
    monkeypatch.setattr("skcl.sweep.probe.build_graph", lambda described, _: build_graph(described, "tfidf"))
    names = ["ATALA", "LUNA MOTH", "GREAT JAY", "METALMARK", "ORANGE TIP", "PAINTED LADY"]
    data = write_folder(tmp_path / "photos", dict.fromkeys(names, 32))
    backbone, out = vision_language_folder(tmp_path / "tiny", "siglip"), tmp_path / "out"
    monkeypatch.syspath_prepend(ROOT / "studies")
    main = runpy.run_path(str(ROOT / "studies/language.py"))["main"]
    main([f"butterflies={data}", "--backbone", str(backbone), "--draws", "2", "--out", str(out)])

    configs = [run.config() for run in find_runs(out)]
    tails = [{config.data.fingerprint for config in configs if config.seed == seed} for seed in (0, 1)]
    assert len(tails[0]) == len(tails[1]) == 1 and tails[0] != tails[1]
    shuffled = {one.name for one in configs if one.settings.shuffle_graph or one.options.get("shuffle_text")}
    assert shuffled == {"names_shuffled", "descriptions_shuffled", "graph_shuffled"}
    assert_the_draws_give_the_gains(out / "summary/butterflies_tiny.csv")


@pytest.mark.parametrize("file", sorted((ROOT / "results/language").glob("*.csv")), ids=lambda file: file.stem)
def test_the_manual_shows_the_gains_of_the_shipped_draws(file):
    assert_the_draws_give_the_gains(file)
    assert set(table_lines(file.with_suffix(".md"))) <= set(table_lines(ROOT / "docs/results.md"))


def table_lines(page):
    return [line for line in page.read_text(encoding="utf-8").splitlines() if line.startswith("|")]


def assert_the_draws_give_the_gains(file):
    draws = list(csv.DictReader(file.read_text().splitlines()))
    lines = table_lines(file.with_suffix(".md"))
    assert len(lines) == 2 + len({row["variant"] for row in draws if row["variant"].endswith("_shuffled")}) > 2

    def mean(group, arm):
        scores = [float(row[group]) for row in draws if row["variant"] == arm]
        return sum(scores) / len(scores)

    for line in lines[2:]:
        label, *cells, _ = line.strip("| ").split(" | ")
        arm = label.split(", ")[-1]
        expected = [
            mean(group, arm) - mean(group, other)
            for group in ("all", "rarest")
            for other in ("lda_counts", f"{arm}_shuffled")
        ]
        shown = [float(cell.split()[0].replace("\N{MINUS SIGN}", "-")) for cell in cells]
        assert shown == pytest.approx(expected, abs=0.015)

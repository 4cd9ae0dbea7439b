"""The manual's links lead somewhere, its commands exist, and its quick examples run."""

import re
import shlex
from pathlib import Path

import pytest

from skcl.cli import COMMANDS
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("*/README.md"))]
PAGES = [page for page in PAGES if page.parent.name not in ("upstream", ".pytest_cache")]


def text_of(page):
    return page.read_text(encoding="utf-8")


def commands(page):
    """The arguments of each `skcl` command in the page's code blocks."""
    lines = "".join(re.findall(r"^```\w*\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"^(?:\$ )?skcl ([a-z]+\b.*)", lines, re.MULTILINE)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", text_of(file), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], target


@pytest.mark.parametrize("command", COMMANDS)
def test_the_options_that_it_shows_exist(command, skcl):
    shown = {word for page in PAGES for words in commands(page) if words[0] == command for word in words}
    offered = set(re.findall(r"--[a-z-]+", skcl(command, "--help").out))
    assert {word for word in shown if word.startswith("--")} <= offered


def test_the_way_to_a_method_of_ones_own(skcl, tmp_path, monkeypatch, shallow):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/own-idea.md"
    Path("mine.py").write_text(re.search(r"```python\n(# mine.py.*?)```", text_of(page), re.DOTALL)[1])
    outcomes = [skcl(*words) for words in commands(page)[:3]]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    assert "A: Margin@5" in outcomes[-1].out and "95% interval" in outcomes[-1].out


def test_the_examples_on_the_papers_runs(skcl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = [words for words in commands(ROOT / "docs/reports.md") if "--paper" in words and "runs" not in words]
    assert quick and [skcl(*words).status for words in quick] == [0] * len(quick)

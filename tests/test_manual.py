"""The manual's links lead somewhere, its commands exist, and its quick examples run."""

import re
import shlex
from functools import wraps
from importlib import import_module
from inspect import signature
from pathlib import Path

import numpy as np
import pytest

from skcl.cli import COMMANDS
from skcl.methods.variants import find_variant
from tests.support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("*/README.md"))]
PAGES = [page for page in PAGES if page.parent.name not in ("upstream", ".pytest_cache")]
BLOCK = re.compile(r"^```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)
SOURCES = (".py", ".sh", ".toml", ".ipynb")


def text_of(page):
    return page.read_text(encoding="utf-8")


def command_in(line):
    """The arguments that a line of the manual hands to `skcl`, itself or through run_official.sh; or none."""
    found = re.search(r"(?:^|^\$ |&& |-m )(skcl|bash run_official\.sh) ([a-z][^>$]*)", line)
    words = shlex.split(found[2], comments=True) if found else []
    if found and found[1] != "skcl":
        return ["sweep" if words[0].startswith("official") else "official", *words]
    return words


def commands(page):
    """Each command in the page's code blocks."""
    lines = "".join(re.findall(BLOCK, text_of(page))).replace("\\\n", " ").splitlines()
    return [words for words in map(command_in, lines) if words]


def mentions(page):
    """Each command in the page's sentences and tables, where it may lack arguments."""
    spans = re.findall(r"`([^`]+)`", re.sub(BLOCK, "", text_of(page)))
    return [words for span in spans if (words := command_in(span.replace("\n", " "))) and words[0] in COMMANDS]


def shown(command, finder=commands):
    return [words for page in PAGES for words in finder(page) if words[0] == command]


def calls_of(command, monkeypatch):
    """The command then only parses its arguments, and adds them to the list that this returns."""
    module, called = import_module(f"skcl.cli.{command}"), []
    bind = signature(module.run).bind
    record = wraps(module.run)(lambda *given, **named: called.append(bind(*given, **named).arguments))
    monkeypatch.setattr(module, "run", record)
    return called


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", text_of(file), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], target


def test_the_pages_that_the_code_names_exist():
    folders = [ROOT / name for name in ("overlay", "benchmarks", "scripts", "studies", "examples")]
    files = [*ROOT.glob("*.sh"), *(file for folder in folders for file in folder.rglob("*") if file.suffix in SOURCES)]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", text_of(file))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_it_shows_every_command_and_no_other():
    assert {words[0] for page in PAGES for words in commands(page) + mentions(page)} == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_its_commands_parse_and_the_options_that_it_mentions_exist(command, skcl, monkeypatch):
    called = calls_of(command, monkeypatch)
    for words in shown(command):
        assert skcl(*words).status == 0, words
    assert len(called) == len(shown(command))
    offered = set(re.findall(r"--[a-z-]+", skcl(command, "--help").out))
    assert {word for words in shown(command, mentions) for word in words if word.startswith("--")} <= offered


def test_the_variants_that_it_trains_are_listed(skcl):
    (listing,) = shown("variants")
    listed = set(re.findall(r"^(\w+) +(?:native|official)", skcl(*listing).out, re.MULTILINE))
    trained = [words for name in ("train", "official") for words in shown(name) + shown(name, mentions)]
    names = {words[1] for words in trained if len(words) > 1 and words[1].isidentifier()}
    assert names and names <= listed


def test_the_readmes_first_command_asks_for_the_papers_main_run(skcl, monkeypatch):
    called = calls_of("official", monkeypatch)
    skcl(*commands(ROOT / "README.md")[0])
    (given,) = called
    assert (find_variant(given["variant"], "official").name, given["epochs"]) == ("skcl_full05", 300)
    assert (given["options"].data, len(given["options"].seeds)) == ("cifar100-lt", 3)


def test_the_readmes_demo_ends_in_a_comparison(skcl, tmp_path, monkeypatch, shallow):
    monkeypatch.chdir(tmp_path)
    (demo,) = [words for words in commands(ROOT / "README.md") if words[0] == "demo"]
    outcome = skcl(*demo, "--epochs", 1, "--seeds", 0, 1)
    assert outcome.status == 0 and "A: skcl@1" in outcome.out and "2 paired seeds" in outcome.out


def test_the_readmes_python_judges_anybodys_logits(capsys):
    random = np.random.default_rng(0)
    labels = np.arange(200) % 4
    mine, baseline = (random.normal(size=(5, 200, 4)) + signal * np.eye(4)[labels] for signal in (3, 1))
    code = re.search(r"```python\n(.*?)```", text_of(ROOT / "README.md"), re.DOTALL)[1]
    exec(code, {"my_logits": mine, "baseline_logits": baseline, "labels": labels})
    assert re.search(r"^Better", capsys.readouterr().out, re.MULTILINE)


def test_the_way_to_a_method_of_ones_own(skcl, tmp_path, monkeypatch, shallow):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/own-idea.md"
    Path("mine.py").write_text(re.search(r"```python\n(# mine.py.*?)```", text_of(page), re.DOTALL)[1])
    outcomes = [skcl(*words) for words in commands(page)[:3]]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    assert "A: Margin@5" in outcomes[-1].out and "95% interval" in outcomes[-1].out


def test_the_examples_on_the_papers_runs(skcl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = [words for page in PAGES for words in commands(page) if "--paper" in words]
    outcomes = [skcl(*words) for words in quick]
    assert quick and [outcome.status for outcome in outcomes] == [0] * len(quick)
    excerpt = re.search(r"^\$ skcl compare .* --paper.*\n([^`]+)", text_of(ROOT / "docs/reports.md"), re.MULTILINE)[1]
    for line in excerpt.splitlines():
        assert line.rstrip(". ") in "".join(outcome.out for outcome in outcomes)
